"""The vehicle's end of `deploy install`: ROOT LOGIN RELEASE [--offline] [--dry-run].

It runs from the uploaded kit on the system's Python, so it imports only the standard library.
It runs as root, so it writes through no link that the service's group could have made.
"""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template
from typing import Any

from deploy.layout import COMPLETE, NEEDS_BUNDLE, UNIT, USER, DeployError, Layout

KIT = Path(__file__).parents[1]
TEMPLATES = Path(__file__).with_name("templates")
SYSTEM_FILES = {
    UNIT: f"etc/systemd/system/{UNIT}",
    "99-osprey.rules": "etc/udev/rules.d/99-osprey.rules",
    "osprey.conf": "etc/sysusers.d/osprey.conf",
    "osprey.sudoers": "etc/sudoers.d/zz-osprey",  # in sudoers, the last match wins
}

_DEFAULTS = {"flight.toml": TEMPLATES / "flight.toml", "vehicle.toml": KIT / "common/vehicle.toml"}


def system_files(layout: Layout) -> dict[Path, bytes]:
    launch = shlex.join(layout.module("launch"))
    return {
        layout.root / path: _filled(name, launch=launch, user=USER)
        for name, path in SYSTEM_FILES.items()
    }


def write_runner(release: Path, python: Path, cache: Path, user: str) -> None:
    words = {"python": shlex.quote(str(python)), "cache": shlex.quote(str(cache)), "user": user}
    _write(release / "run", _filled("run", **words), 0o755)


class Installer:
    def __init__(self, layout: Layout, login: str, release: str, *flags: str) -> None:
        self.layout, self.login, self.release = layout, login, layout.releases / release
        self.offline, self.dry_run = "--offline" in flags, "--dry-run" in flags
        self._linked = layout.current.readlink() if layout.current.exists() else None
        # So that an install that was cut off is finished by the next. It names the way back.
        self._unfinished = layout.current.with_name("unfinished")
        self.changed = self._unfinished.exists()
        before = layout.releases / (self._unfinished.read_text() if self.changed else "")
        self.old = before if (before / COMPLETE).exists() else self._linked

    def install(self) -> None:
        if not self.dry_run:
            self._make_user_and_folders()
        if not (self.release / COMPLETE).exists():
            self._require_idle()  # it takes the processor for minutes
            if self._will(f"install and compile in {self.release}"):
                self._build_release()
        running = self._require_idle()
        self._write_files()
        if self._linked != self.release and self._will(f"switch to release {self.release.name}"):
            _link(self.layout.current, self.release)
        if self.dry_run:
            if self.changed or not running:
                _say(f"Would see to the user {USER}, and enable and start the service")
            _say("Nothing was changed" if self.changed else "Everything is up to date")
            return
        self._register()
        edits = self._ask("edits")
        if problem := edits.get("error"):
            if running and self.old:
                _link(self.layout.current, self.old)
                raise DeployError(f"{problem}. The old release stays")
            _say(f"Installed, but not started: {problem}. Then run `deploy install` again")
        elif running and not (self.changed or edits["result"]):
            _say("Everything is up to date")
        else:
            self._start()

    def _require_idle(self) -> bool:
        """Return whether the service is running."""
        if not self.old or not _succeeds(self.layout.systemctl, "is-active", "--quiet", UNIT):
            return False
        if problem := self._ask("idle", self.old).get("error"):  # the linked one may be broken
            raise DeployError(problem)
        return True

    def _make_user_and_folders(self) -> None:
        """What is made in the folders later takes their group."""
        layout = self.layout
        if layout.is_system:
            _run("systemd-sysusers", "-", stdin=_filled("osprey.conf", user=USER))
            _run("usermod", "--append", "--groups", f"{USER},dialout", "--", self.login)
        owner = [f"--owner={USER}", f"--group={USER}"] if layout.is_system else []
        _run("install", "--directory", *owner, "--mode=2770", layout.state, layout.cache)
        _run("install", "--directory", *owner, "--mode=2775", layout.config.parent)

    def _build_release(self) -> None:
        """In its final place, as the compile cache goes by the sources' paths."""
        python, wheels = self.release / "bin/python", KIT / "wheels"
        _run(sys.executable, "-m", "venv", "--clear", "--without-pip", self.release)
        pip = python, next(wheels.glob("pip-*.whl")) / "pip"
        index = ["--no-index", f"--find-links={wheels}"] if self.offline else []
        options = ["--quiet", "--no-cache-dir", f"--constraint={KIT / 'constraints.txt'}"]
        _run(*pip, "install", *options, *index, next(KIT.glob("osprey-*.whl")))
        write_runner(self.release, python, self.layout.cache / self.release.name, self.layout.user)
        _run(self.release / "run", "deploy.warm")
        _run("sync", "--file-system", self.release, self.layout.cache)
        (self.release / COMPLETE).touch()

    def _write_files(self) -> None:
        for path, data in system_files(self.layout).items():
            if _content(path) != data and self._will(f"write {path}"):
                _write(path, data, 0o440 if path.parent.name == "sudoers.d" else 0o644)
        given = {path.name: path for path in KIT.glob("settings/*")}
        for name, source in (given if self.layout.config.exists() else _DEFAULTS | given).items():
            path, data = self.layout.config.with_name(name), source.read_bytes()
            untouched = _content(_DEFAULTS[name]) if name in _DEFAULTS else None
            if _content(path) not in (None, untouched, data):
                _say(f"Keeping the vehicle's own {path}, which differs from the one given")
            elif _content(path) != data and self._will(f"write {path}"):
                _write(path, data, 0o664)

    def _register(self) -> None:
        layout = self.layout
        for command in ("flight", "arm"):
            _link(layout.root / "usr/local/bin" / command, layout.current / "bin" / command)
        # A udev that is not running takes the rule when it starts.
        if layout.is_system and Path("/run/udev/control").exists():
            _run("udevadm", "control", "--reload")
            subsystems = "--subsystem-match=usb-serial", "--subsystem-match=tty"
            _run("udevadm", "trigger", "--action=add", *subsystems)
        _run(layout.systemctl, "daemon-reload")
        _run(layout.systemctl, "enable", "--quiet", UNIT)

    def _start(self) -> None:
        _say("Starting the service...")
        reply = self._ask("restart")
        if problem := reply.get("error"):
            if self.old and self.old != self.release:
                _link(self.layout.current, self.old)
                again = self._ask("restart").get("error", "it is running")
                problem += f". The old release is back: {again}"
            raise DeployError(problem)
        if self.old != self.release:
            for release in set(self.layout.releases.iterdir()) - {self.old, self.release}:
                shutil.rmtree(self.layout.cache / release.name, ignore_errors=True)
                (release / COMPLETE).unlink(missing_ok=True)
                shutil.rmtree(release)
        self._unfinished.unlink(missing_ok=True)
        _say(f"The service is running on release {self.release.name}")
        # The release stays, as the old one might not take the bundle that this one needs.
        if unfit := reply["result"]:
            raise DeployError(f"it {NEEDS_BUNDLE}: {unfit}")

    def _ask(self, request: str, release: Path | None = None) -> dict[str, Any]:
        command = self.layout.module("onboard", request, release=release)
        done = subprocess.run(command, stdout=subprocess.PIPE)
        broken = {"error": "the release is broken; see the lines above"}
        return broken if done.returncode else json.loads(done.stdout)

    def _will(self, action: str) -> bool:
        self.changed = True
        _say(f"{'Would' if self.dry_run else 'Going to'} {action}")
        if not self.dry_run:
            _write(self._unfinished, self.old.name.encode() if self.old else b"", 0o644)
        return not self.dry_run


def _filled(template: str, **values: str) -> bytes:
    return Template((TEMPLATES / template).read_text()).substitute(values).encode()


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _succeeds(*command: str | Path, stdin: bytes | None = None) -> bool:
    return not subprocess.run(command, input=stdin).returncode


def _run(*command: str | Path, stdin: bytes | None = None) -> None:
    if not _succeeds(*command, stdin=stdin):
        words = shlex.join(map(str, command))
        raise DeployError(f"`{words}` failed; mend what the lines above say, and install again")


def _write(path: Path, data: bytes, mode: int) -> None:
    draft = _draft(path)
    with draft.open("xb") as file:  # which follows no link
        file.write(data)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file)
    draft.replace(path)


def _link(path: Path, target: Path) -> None:
    draft = _draft(path)
    draft.symlink_to(target)
    draft.replace(path)


def _draft(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    return draft


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def main(root: str, *arguments: str) -> None:
    layout = Layout(Path(root))
    os.umask(0o022)
    try:
        if not layout.systemctl.exists():
            raise DeployError(f"there is no {layout.systemctl}; Osprey's service needs systemd")
        if "--dry-run" not in arguments:
            layout.releases.mkdir(parents=True, exist_ok=True)
            fcntl.flock(os.open(layout.releases, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        Installer(layout, *arguments).install()
    except BlockingIOError:
        sys.exit("error: another install is under way; wait for it to end")
    except (DeployError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
