"""Runs commands on the vehicle through the system's `ssh`, with the user's own configuration."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from common.errors import InputError
from deploy.layout import DeployError, Layout

_SSH_FAILED, _NOT_FOUND = 255, 127
# A vehicle that is switched off sends no goodbye.
_OPTIONS = ("-o", "ServerAliveInterval=5", "-o", "ServerAliveCountMax=6")
# A login script may print anything first. What follows this line is the command's own.
_MARKER = b"osprey-output-begins\n"
_MARKED = ("sh", "-c", 'echo "$0"; exec "$@"', _MARKER.decode().strip())


@dataclass(frozen=True)
class Host:
    name: str
    layout: Layout
    ssh_config: Path | None = None

    def __post_init__(self) -> None:
        if not self.name or self.name.startswith("-") or len(self.name.split()) > 1:
            raise InputError(f"the host is {self.name!r}; give a name, or USER@NAME, as for ssh")

    def command(self, words: list[str], terminal: bool = False) -> list[str]:
        config = ["-F", str(self.ssh_config)] if self.ssh_config else []
        mode = "-t" if terminal else "-T"
        return ["ssh", *config, *_OPTIONS, mode, "--", self.name, shlex.join(words)]

    def run(self, words: list[str], data: bytes = b"") -> bytes:
        """Return what it prints. Its messages go to our stderr."""
        done = subprocess.run(self.command([*_MARKED, *words]), input=data, stdout=subprocess.PIPE)
        _, marker, output = done.stdout.partition(_MARKER)
        self._check(done.returncode, words[0], began=bool(marker))
        return output

    def stream(self, words: list[str], out: IO[bytes]) -> None:
        """Write what it prints to `out`, as it arrives."""
        command = self.command([*_MARKED, *words])
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as ssh:
            assert ssh.stdout
            began = any(line.endswith(_MARKER) for line in ssh.stdout)
            shutil.copyfileobj(ssh.stdout, out)
        self._check(ssh.returncode, words[0], began)

    def line(self, words: list[str], data: bytes = b"") -> str:
        """Return the last line that it prints."""
        return self.run(words, data).decode(errors="replace").rstrip().rpartition("\n")[2]

    def passes(self, test: list[str]) -> bool:
        code = subprocess.run(self.command(test), input=b"", stdout=subprocess.DEVNULL).returncode
        if code == _SSH_FAILED:
            self._check(code, test[0])
        return code == 0

    def run_with_terminal(self, words: list[str]) -> bool:
        """Let it ask for a password, if there is someone to ask. Return whether it succeeded."""
        attended = sys.stdin.isatty()
        keyboard = None if attended else subprocess.DEVNULL
        code = subprocess.run(self.command(words, attended), stdin=keyboard).returncode
        if code != 1:  # with which it has said why itself
            self._check(code, words[0])
        return code == 0

    def ask(self, request: str, *arguments: str, data: bytes = b"") -> Any:
        """Have `deploy.onboard` do something, and return its result."""
        reply = json.loads(self.line(self.layout.module("onboard", request, *arguments), data))
        if "error" in reply:
            raise DeployError(f"{self.name}: {reply['error']}")
        return reply["result"]

    def _check(self, code: int, program: str, began: bool = True) -> None:
        if code == _SSH_FAILED:
            raise DeployError(
                f"{self.name}: the connection failed, or the work was cut off; "
                "see where things stand with `deploy status`, and try again"
            )
        if not began:
            raise DeployError(
                f"{self.name}: the login ended before it ran {program}; check its shell's scripts"
            )
        if code == _NOT_FOUND:
            ours = program.startswith(str(self.layout.current))
            remedy = "run `deploy install` first" if ours else "install it with apt"
            raise DeployError(f"{self.name} has no {program}; {remedy}")
        if code:
            raise DeployError(f"{self.name}: {program} ended with status {code}; try again")
