"""The workstation's end of `deploy install`: makes a kit, uploads it and runs its installer."""

import io
import json
import tarfile
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from common.cli import say
from deploy.kit import Machine, add_osprey, add_settings, add_wheels
from deploy.layout import COMPLETE, DeployError
from deploy.ssh import Host

_PROBE = (
    "import json, platform, sys; "
    "print(json.dumps([sys.version_info[:2], platform.machine(), platform.libc_ver()[1]]))"
)
_APT_INSTALL = 'apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"'


def install(
    host: Host, source: str | None, config: Path | None, offline: bool, dry_run: bool
) -> bool:
    """Return whether it succeeded. If not, the installer has said why."""
    with TemporaryDirectory() as scratch:
        kit, archive = Path(scratch), io.BytesIO()
        if config:
            add_settings(kit, config)
        release = add_osprey(kit, source)
        login = host.line(["id", "-un"])
        sudo = ["sudo"] if host.layout.is_system and login != "root" else []
        if absent := _absent_programs(host):
            if dry_run:
                say(f"Would install {' and '.join(absent)} with apt, and then all of Osprey")
                return True
            if not host.run_with_terminal([*sudo, "sh", "-c", _APT_INSTALL, "apt", *absent]):
                return False
        machine = _probe(host)
        built = host.passes(["test", "-e", str(host.layout.releases / release / COMPLETE)])
        if not (built or dry_run):
            add_wheels(kit, machine, offline)
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for entry in kit.iterdir():
                tar.add(entry, entry.name)
    there = host.line(["mktemp", "-d"])
    try:
        say("Uploading...")
        host.run(["tar", "-x", "-m", "--no-same-owner", "-C", there], archive.getvalue())
        installer = ["env", "-C", there, "python3", "-B", "-m", "deploy.installer"]
        flags = ["--offline"] * offline + ["--dry-run"] * dry_run
        return host.run_with_terminal(
            [*sudo, *installer, str(host.layout.root), login, release, *flags]
        )
    finally:
        with suppress(DeployError):
            host.run(["rm", "-rf", "--", there])


def _absent_programs(host: Host) -> list[str]:
    """Even a root login needs sudo, as it restarts the service as the service's user."""
    needed = ["python3", "sudo"] if host.layout.is_system else ["python3"]
    script = 'for name; do command -v "$name" >/dev/null || echo "$name"; done'
    return host.run(["sh", "-c", script, "probe", *needed]).decode().split()


def _probe(host: Host) -> Machine:
    machine = Machine(*json.loads(host.line(["python3", "-c", _PROBE])))
    if machine.python < [3, 11] or not machine.glibc:
        raise DeployError(
            f"{host.name} has Python {machine.python_version}, and Osprey needs 3.11 on glibc; "
            "use Debian 12, Ubuntu 24.04 or newer"
        )
    return machine
