"""The `deploy` command."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from common.cli import FAILED, JsonOption, new_app, print_json, run, say
from common.errors import InputError
from deploy import pull
from deploy.console import shelf_name, status_text
from deploy.layout import NEEDS_BUNDLE, DeployError, Layout
from deploy.ssh import Host

app = new_app("deploy", "Install Osprey on a vehicle, push models to it and fetch its logs.")

HostName = Annotated[str, Parameter(help="The vehicle, as you would name it to ssh.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Access:
    ssh_config: Path | None = None
    """A file for `ssh -F`, in place of your usual configuration."""
    root: Annotated[Path, Parameter(show=False)] = Path("/")
    """For tests: a folder on the vehicle that stands in for /, with a systemctl of its own."""

    def to(self, host: str) -> Host:
        if not re.fullmatch(r"/|(/\w[\w.-]*)+", str(self.root)):  # it is written into the unit
            raise InputError(f"--root {self.root}: expected an absolute path of plain characters")
        if self.ssh_config and self.ssh_config != Path("none"):  # which is ssh's word for no file
            self.ssh_config.open().close()  # or ssh would fail as if the vehicle were away
        return Host(host, Layout(self.root), self.ssh_config)


_USUAL = Access()


@app.command(sort_key=0)
def install(
    host: HostName,
    *,
    config: Path | None = None,
    source: str | None = None,
    offline: bool = False,
    dry_run: bool = False,
    access: Access = _USUAL,
) -> int:
    """Install or upgrade the service. The vehicle's configuration and calibration are kept.

    Parameters
    ----------
    config
        A configuration for a vehicle that has none of its own. The files that it names go with it.
    source
        A clone, a wheel or a git+ URL; by default the clone that this command runs from.
    offline
        Carry every wheel along, for a vehicle with no internet.
    dry_run
        Say what would change, and change nothing.
    """
    from deploy.install import install

    return 0 if install(access.to(host), source, config, offline, dry_run) else FAILED


@app.command(sort_key=1)
def push_model(
    bundle: Path,
    host: HostName,
    *,
    budget_ms: Annotated[float, Parameter(validator=validators.Number(gt=0))] | None = None,
    access: Access = _USUAL,
    json: JsonOption = False,
) -> None:
    """Verify a bundle on the vehicle and switch to it. On any failure the old one stays.

    Parameters
    ----------
    bundle
        A bundle's folder.
    budget_ms
        The longest that a plan may take on the vehicle; by default the planner's budget.
    """
    from deploy.parcel import pack
    from planner.planning import DEFAULT_BUDGET_MS

    result = access.to(host).ask("push", str(budget_ms or DEFAULT_BUDGET_MS), data=pack(bundle))
    if json:
        print_json(result)
    else:
        print(f"{host} flies {result['bundle']}, and plans in {result['planning_ms']:.1f} ms")


@app.command(sort_key=2)
def rollback(host: HostName, *, access: Access = _USUAL, json: JsonOption = False) -> None:
    """Go back to the bundle before the last change. A second rollback undoes the first."""
    result = access.to(host).ask("rollback")
    if json:
        print_json(result)
    else:
        print(f"The bundle on {host} is now {shelf_name(result['bundle'])}")


@app.command(sort_key=3)
def restart(host: HostName, *, access: Access = _USUAL) -> None:
    """Restart the service of a disarmed vehicle, so that edited files take effect."""
    if unfit := access.to(host).ask("restart"):
        raise DeployError(f"{host} {NEEDS_BUNDLE}: {unfit}")
    print(f"The service on {host} is running")


@app.command(sort_key=4)
def status(host: HostName, *, access: Access = _USUAL, json: JsonOption = False) -> int:
    """Show versions, the bundle, health and the disk. Exit 1 if the service is not healthy."""
    result = access.to(host).ask("status")
    if json:
        print_json(result)
    else:
        print(status_text(result))
    return 0 if result["healthy"] else FAILED


@app.command(sort_key=5)
def pull_logs(
    host: HostName,
    *,
    out: Path = Path("logs"),
    delete: bool = False,
    access: Access = _USUAL,
    json: JsonOption = False,
) -> int:
    """Fetch the flight logs that are not here yet. Run it again to resume.

    Parameters
    ----------
    out
        The folder for them.
    delete
        Delete each log from the vehicle, once its copy is verified.
    """
    result = pull.pull_logs(access.to(host), out, delete)
    for problem in result["failed"]:
        say(f"error: {problem}")
    if json:
        print_json(result)
    else:
        counts = "{verified} verified, {deleted} deleted from the vehicle".format_map(result)
        print(f"{len(result['fetched'])} fetched into {out}, {counts}")
    return FAILED if result["failed"] else 0


def main(arguments: list[str] | None = None) -> int:
    try:
        return run(app, arguments)
    except DeployError as error:
        say(f"error: {error}")
        return FAILED
