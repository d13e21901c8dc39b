"""What an install carries to the vehicle: Osprey's wheel, its installer, settings and pip.

Osprey is only ever handed to pip as a path or a git URL. On PyPI its name is someone else's.
"""

import hashlib
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import tomlkit

from common.cli import say
from common.errors import InputError
from common.settings import read_settings
from deploy.layout import DeployError
from flight.service.config import ServiceConfig, load_config

_CLONE = Path(__file__).parents[1]
_CONSTRAINTS = "constraints.txt"
_UNPACKED = ("deploy/", "common/vehicle.toml")  # what the installer needs before there is a release


class Machine(NamedTuple):
    python: list[int]
    processor: str
    glibc: str

    @property
    def python_version(self) -> str:
        return ".".join(map(str, self.python))


def add_settings(kit: Path, path: Path) -> None:
    """The files that a configuration names go beside it."""
    config, folder = load_config(path), kit / "settings"
    if config.models:
        raise InputError(f"{path}: remove `models`, and send the bundle with `deploy push-model`")
    as_written = read_settings(path, ServiceConfig)
    for key in ("logs", "socket"):
        if not Path(value := getattr(as_written, key)).is_absolute():
            raise InputError(
                f"{path}: {key} is {value!r}, which would lie in /etc/osprey, where the service "
                "cannot write; remove the key, or give an absolute path"
            )
    folder.mkdir()
    document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    document["vehicle"] = "vehicle.toml"
    if not config.simulated or config.servos.calibration:
        document["servos"]["calibration"] = "arm.toml"
    if config.vehicle:
        shutil.copy(config.vehicle, folder / "vehicle.toml")
    if Path(config.servos.calibration).is_file():
        shutil.copy(config.servos.calibration, folder / "arm.toml")
    (folder / "flight.toml").write_text(tomlkit.dumps(document), encoding="utf-8")


def add_osprey(kit: Path, source: str | None) -> str:
    """Return the release's name, which is the same whenever its content is."""
    (kit / _CONSTRAINTS).touch()
    path = Path(source or _CLONE)
    if source and source.startswith("git+"):
        _build(kit, source)
    elif path.suffix == ".whl":
        shutil.copy(path, kit)
    elif (path / "pyproject.toml").is_file():
        _build_clone(kit, path)
    elif source:
        raise InputError(f"--source {source}: expected a clone, a wheel, or a URL with git+ first")
    else:
        raise InputError("this Osprey is not a clone; name a clone, wheel or git URL with --source")
    wheel, content = next(kit.glob("osprey-*.whl"), None), {}
    if wheel and zipfile.is_zipfile(wheel):
        with zipfile.ZipFile(wheel) as archive:
            content = {item.filename: item.CRC for item in archive.infolist()}
            archive.extractall(kit, [name for name in content if name.startswith(_UNPACKED)])
    if not wheel or "deploy/installer.py" not in content:
        raise InputError(f"--source {source} is not this Osprey; name its clone, wheel or git URL")
    identity = repr(sorted(content.items())).encode() + (kit / _CONSTRAINTS).read_bytes()
    return f"{wheel.name.split('-')[1]}-{hashlib.sha256(identity).hexdigest()[:10]}"


def add_wheels(kit: Path, machine: Machine, offline: bool) -> None:
    """Pip goes along even to a vehicle that is online, as a bare Debian has none."""
    say(f"Fetching {'every wheel' if offline else 'pip'} for {machine.processor}...")
    newest = int(machine.glibc.split(".")[1])
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(newest, 4, -1))]
    _pip(
        "download",
        "--only-binary=:all:",
        f"--python-version={machine.python_version}",
        *(f"--platform={tag}_{machine.processor}" for tag in tags),
        f"--constraint={kit / _CONSTRAINTS}",
        f"--dest={kit / 'wheels'}",
        "pip",
        *(map(str, kit.glob("osprey-*.whl")) if offline else ()),
    )


def _build_clone(kit: Path, clone: Path) -> None:
    """From a copy, as a build leaves files behind that the next one would pack."""
    with TemporaryDirectory() as copy:
        for entry in clone.iterdir():
            if (entry / "__init__.py").is_file():
                leftovers = shutil.ignore_patterns("__pycache__")
                shutil.copytree(entry, Path(copy, entry.name), ignore=leftovers)
            elif entry.name in ("pyproject.toml", "README.md"):
                shutil.copy(entry, copy)
            elif entry.name == _CONSTRAINTS:
                shutil.copy(entry, kit)
        _build(kit, copy)


def _build(kit: Path, path_or_url: str) -> None:
    say("Building the wheel...")
    _pip("wheel", "--no-deps", f"--wheel-dir={kit}", path_or_url)


def _pip(action: str, *arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", action, "--quiet", *arguments]).returncode:
        raise DeployError(f"`pip {action}` failed; mend what the lines above say, and try again")
