"""The workstation's end of `deploy install`: makes a kit, uploads it and runs its installer."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import zipfile
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import tomlkit

from common.cli import say
from common.errors import InputError
from common.vehicle import REFERENCE_VEHICLE
from deploy.installer import TEMPLATES
from deploy.layout import DeployError
from deploy.ssh import Host
from flight.service.config import load_config

_PACKAGE = Path(__file__).parent
_NOT_SOURCE = shutil.ignore_patterns(
    ".*", "build", "dist", "runs", "logs", "*.egg-info", "__pycache__"
)
_PROBE = (
    "import getpass, json, platform, sys; print(json.dumps([getpass.getuser(), "
    "sys.version_info[:2], platform.machine(), platform.libc_ver()[1]]))"
)


class Machine(NamedTuple):
    login: str
    python: list[int]
    processor: str
    glibc: str


def install(
    host: Host, source: str | None, config: Path | None, offline: bool, dry_run: bool
) -> bool:
    with TemporaryDirectory() as scratch:
        kit = Path(scratch, "kit")
        shutil.copytree(_PACKAGE, kit / "deploy", ignore=_NOT_SOURCE)
        _add_settings(kit / "settings", config)
        machine = Machine(*json.loads(host.run(["python3", "-c", _PROBE])))
        if machine.python < [3, 11]:
            raise DeployError(
                f"{host.name} has Python {_dotted(machine.python)}, and Osprey needs 3.11; "
                "use Debian 12, Ubuntu 24.04 or newer"
            )
        release = _add_wheel(kit, source, Path(scratch, "source"))
        if offline and not dry_run:
            _add_dependencies(kit, machine)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for entry in kit.iterdir():
                tar.add(entry, entry.name)
    there = host.run(["mktemp", "-d"]).decode().strip()
    try:
        say("Uploading...")
        host.run(["tar", "-x", "-m", "--no-same-owner", "-C", there], archive.getvalue())
        sudo = ["sudo"] if host.layout.is_system and machine.login != "root" else []
        installer = ["env", "-C", there, "python3", "-B", "-m", "deploy.installer"]
        arguments = [str(host.layout.root), machine.login, release, *["--dry-run"] * dry_run]
        return host.run_with_terminal([*sudo, *installer, *arguments])
    finally:
        with suppress(DeployError):
            host.run(["rm", "-rf", "--", there])


def _add_settings(folder: Path, path: Path | None) -> None:
    """The files that a configuration names go beside it."""
    folder.mkdir()
    shutil.copy(REFERENCE_VEHICLE, folder / "vehicle.toml")
    if path is None:
        shutil.copy(TEMPLATES / "flight.toml", folder)
        return
    config = load_config(path)
    if config.models:
        raise InputError(f"{path}: remove `models`, and send the bundle with `deploy push-model`")
    document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    document["vehicle"], document["servos"]["calibration"] = "vehicle.toml", "arm.toml"
    if config.vehicle:
        shutil.copy(config.vehicle, folder / "vehicle.toml")
    if Path(config.servos.calibration).is_file():
        shutil.copy(config.servos.calibration, folder / "arm.toml")
    (folder / "flight.toml").write_text(tomlkit.dumps(document), encoding="utf-8")


def _add_wheel(kit: Path, source: str | None, scratch: Path) -> str:
    """Return the release's name, which is the same whenever its content is."""
    if source is None and not (_PACKAGE.parent / "pyproject.toml").exists():
        raise InputError("this Osprey is not a clone; name a clone, wheel or git URL with --source")
    source, constraints = source or str(_PACKAGE.parent), b""
    if Path(source).is_dir():  # a copy, as a build leaves files behind that the next would pack
        source = str(shutil.copytree(source, scratch, ignore=_NOT_SOURCE))
        with suppress(FileNotFoundError):
            constraints = (scratch / "constraints.txt").read_bytes()
    elif not (Path(source).is_file() or source.startswith("git+")):
        raise InputError(f"--source {source}: expected a clone, a wheel, or a URL with git+ first")
    (kit / "constraints.txt").write_bytes(constraints)
    say("Building the wheel...")
    _pip("wheel", "--no-deps", "--wheel-dir", str(kit), "--", source)
    if not (wheel := next(kit.glob("osprey-*.whl"), None)):
        raise InputError("--source is not Osprey; name its clone, wheel or git URL")
    with zipfile.ZipFile(wheel) as archive:
        content = sorted((item.filename, item.CRC) for item in archive.infolist())
    digest = hashlib.sha256(repr(content).encode() + constraints).hexdigest()
    return f"{wheel.name.split('-')[1]}-{digest[:10]}"


def _add_dependencies(kit: Path, machine: Machine) -> None:
    """With pip itself, which a bare Debian lacks."""
    say(f"Fetching wheels for {machine.processor}...")
    newest = int(machine.glibc.split(".")[1])
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(newest, 4, -1))]
    _pip(
        "download",
        "--only-binary=:all:",
        f"--python-version={_dotted(machine.python)}",
        *(f"--platform={tag}_{machine.processor}" for tag in tags),
        f"--constraint={kit / 'constraints.txt'}",
        f"--dest={kit / 'wheels'}",
        "pip",
        *map(str, kit.glob("osprey-*.whl")),
    )


def _pip(action: str, *arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", action, "--quiet", *arguments]).returncode:
        raise DeployError(
            f"`pip {action}` failed; mend what the lines above say, and install again"
        )


def _dotted(version: list[int]) -> str:
    return ".".join(map(str, version))
