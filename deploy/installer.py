"""The vehicle's end of `deploy install`: ROOT LOGIN RELEASE [--dry-run].

It runs from the uploaded kit on the system's Python, so it imports only the standard library.
"""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from deploy.layout import UNIT, USER, DeployError, Layout

KIT = Path(__file__).parents[1]
TEMPLATES = Path(__file__).with_name("templates")
SYSTEM_FILES = {
    UNIT: f"etc/systemd/system/{UNIT}",
    "99-osprey.rules": "etc/udev/rules.d/99-osprey.rules",
    "osprey.conf": "etc/sysusers.d/osprey.conf",
    "osprey.sudoers": "etc/sudoers.d/osprey",
}


def system_files(layout: Layout, login: str) -> dict[Path, str]:
    values = {"launch": shlex.join(layout.module("launch")), "user": USER, "login": login}
    return {
        layout.root / path: Template((TEMPLATES / name).read_text()).substitute(values)
        for name, path in SYSTEM_FILES.items()
    }


class Installer:
    def __init__(self, layout: Layout, login: str, release: str, dry_run: bool) -> None:
        self.layout, self.login, self.dry_run = layout, login, dry_run
        self.release, self.changed = layout.releases / release, False

    def install(self) -> None:
        layout = self.layout
        old = layout.current.resolve() if layout.current.exists() else None
        running = self._require_idle(old)
        self._build_release()
        self._require_idle(old)  # building takes minutes
        self._write_files()
        if old != self.release.resolve() and self._will(f"switch to release {self.release.name}"):
            _link(layout.current, self.release)
        if self.dry_run:
            _say("Nothing was changed" if self.changed else "Everything is up to date")
            return
        self._register()
        if problem := self._ask("configured").get("error"):
            if running and old:
                _link(layout.current, old)
                raise DeployError(f"{problem}. The old release stays")
            _say(f"Installed, but not started: {problem}. Then run `deploy install` again")
        elif running and not self.changed:
            _say("Everything is up to date")
        else:
            self._start(old)

    def _require_idle(self, release: Path | None) -> bool:
        """Return whether the service is running."""
        reply = self._ask("idle") if release else {}
        if "error" in reply and (not reply["bad_input"] or _is_active()):
            raise DeployError(reply["error"])
        return bool(reply.get("result"))

    def _build_release(self) -> None:
        """In its final place, as the compile cache goes by the sources' paths."""
        complete, python = self.release / "complete", self.release / "bin/python"
        if complete.exists() or not self._will(f"install and compile in {self.release}"):
            return
        carried = next(KIT.glob("wheels/pip-*.whl"), None)
        if not carried and not find_spec("ensurepip") and self.layout.is_system:
            _run("apt-get", "update", "-qq")
            _run("apt-get", "install", "-y", "-qq", "python3-venv")
        _run(
            sys.executable,
            "-m",
            "venv",
            "--clear",
            *["--without-pip"] * bool(carried),
            self.release,
        )
        pip = [str(carried / "pip")] if carried else ["-m", "pip"]
        index = ["--no-index", "--find-links", str(KIT / "wheels")] if carried else []
        options = ["--quiet", "--no-cache-dir", "--constraint", str(KIT / "constraints.txt")]
        _run(python, *pip, "install", *options, *index, *KIT.glob("osprey-*.whl"))
        _run(*self.layout.module("warm", release=self.release))
        _run("sync", "--file-system", self.release)
        complete.touch()

    def _write_files(self) -> None:
        for path, text in system_files(self.layout, self.login).items():
            if (not path.exists() or path.read_text() != text) and self._will(f"write {path}"):
                _write(path, text.encode(), 0o440 if path.parent.name == "sudoers.d" else 0o644)
        for given in sorted(KIT.glob("settings/*")):
            if (path := self.layout.config.with_name(given.name)).exists():
                _say(f"Keeping your {path}")
            elif self._will(f"write {path}"):
                _write(path, given.read_bytes(), 0o664)

    def _register(self) -> None:
        layout = self.layout
        for command in ("flight", "arm"):
            _link(layout.root / "usr/local/bin" / command, layout.current / "bin" / command)
        shared = [layout.state, layout.bundles, layout.cache, layout.config.parent]
        for folder in shared:
            folder.mkdir(parents=True, exist_ok=True)
        if layout.is_system:
            _run("systemd-sysusers", "/" + SYSTEM_FILES["osprey.conf"])
            _run("usermod", "--append", "--groups", f"{USER},dialout", self.login)
            _run("chown", "-R", f"{USER}:{USER}", *shared)
            _run("chmod", "-R", "g+rwX", *shared)
            _run("find", *shared, "-type", "d", "-exec", "chmod", "g+s", "{}", "+")
            _run("udevadm", "control", "--reload")
            subsystems = "--subsystem-match=usb-serial", "--subsystem-match=tty"
            _run("udevadm", "trigger", "--action=add", *subsystems)
        _run("systemctl", "daemon-reload")
        _run("systemctl", "enable", "--quiet", UNIT)

    def _start(self, old: Path | None) -> None:
        _say("Starting the service...")
        if problem := self._ask("restart").get("error"):
            if old and old != self.release.resolve():
                _link(self.layout.current, old)
                again = self._ask("restart").get("error", "it is running")
                problem += f". The old release is back: {again}"
            raise DeployError(problem)
        if old != self.release.resolve():
            for release in self.layout.releases.iterdir():
                if release.resolve() not in (old, self.release.resolve()):
                    shutil.rmtree(release)
        _say(f"The service is running on release {self.release.name}")

    def _ask(self, request: str) -> dict[str, Any]:
        done = subprocess.run(self.layout.module("onboard", request), stdout=subprocess.PIPE)
        if done.returncode:
            return {"error": "the release is broken; see the lines above", "bad_input": True}
        return json.loads(done.stdout)

    def _will(self, action: str) -> bool:
        self.changed = True
        _say(f"{'Would' if self.dry_run else 'Going to'} {action}")
        return not self.dry_run


def _is_active() -> bool:
    return not subprocess.run(["systemctl", "is-active", "--quiet", UNIT]).returncode


def _run(*command: str | Path) -> None:
    if subprocess.run(command).returncode:
        words = shlex.join(map(str, command))
        raise DeployError(f"`{words}` failed; mend what the lines above say, and install again")


def _write(path: Path, data: bytes, mode: int) -> None:
    draft = _draft(path)
    draft.write_bytes(data)
    draft.chmod(mode)
    _run("sync", draft)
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


def main(root: str, login: str, release: str, *flags: str) -> None:
    layout, dry_run = Layout(Path(root)), "--dry-run" in flags
    os.umask(0o022)
    try:
        with suppress(FileNotFoundError):  # on a first install there is nothing to guard yet
            fcntl.flock(os.open(layout.releases, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        Installer(layout, login, release, dry_run).install()
    except BlockingIOError:
        sys.exit("error: another install is under way; wait for it to end")
    except (DeployError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
