"""Starts `flight serve` as a user would, and talks to it without ever waiting."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from flight.client import Message
from flight.service.clocks import STEP
from flight.service.config import ServiceConfig, config_toml
from sim.rig.autopilot import RigError
from sim.rig.isolate import die_with_parent

_PATIENCE = 900.0  # s for it to start or to plan; the first time, it compiles
_STOP_TIME = 5.0  # s


class Conversation:
    """One request on the operator's socket. It is over after the last reply, or a hang-up."""

    def __init__(self, path: Path, do: str, **arguments: Any) -> None:
        self.over = False
        self._rest = b""
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            self._socket.connect(str(path))
            self._socket.sendall(msgspec.json.encode({"do": do, **arguments}) + b"\n")
        except OSError:
            self.close()

    def replies(self) -> list[Message]:
        if self.over:
            return []
        try:
            data = self._socket.recv(1 << 16)
        except BlockingIOError:
            return []
        except ConnectionError:
            data = b""
        *lines, self._rest = (self._rest + data).split(b"\n")
        replies = [json.loads(line) for line in lines]
        if not data or any(reply.get("done") or "error" in reply for reply in replies):
            self.close()
        return replies

    def close(self) -> None:
        self.over = True
        self._socket.close()


class ServiceProcess:
    """`folder` takes its configuration, sockets and console output."""

    def __init__(self, config: ServiceConfig, folder: Path, stepped: bool) -> None:
        self._socket, self._console = folder / "flight.sock", folder / "service.txt"
        clock, notify = folder / "clock.sock", folder / "notify.sock"
        config = replace(
            config,
            socket=str(self._socket),
            stepped_clock=str(clock) if stepped else "",
            realtime=not stepped,
        )
        (folder / "flight.toml").write_text(config_toml(config), encoding="utf-8")
        self._stepped = stepped
        self._clock: socket.socket | None = None
        self._herald = socket.socket(
            socket.AF_UNIX, socket.SOCK_SEQPACKET if stepped else socket.SOCK_DGRAM
        )
        self._herald.bind(str(clock if stepped else notify))
        if stepped:
            self._herald.listen()
        with self._console.open("w") as console:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "flight", "serve", folder / "flight.toml"],
                env=os.environ | {"NOTIFY_SOCKET": "" if stepped else str(notify)},
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                process_group=0,
                preexec_fn=die_with_parent,
            )
        self.killed = False  # its control loop has been, or is about to be, so it may exit
        self.pids: dict[str, int] = {}  # of its processes, by its last status

    def await_ready(self) -> None:
        for _ in range(round(_PATIENCE / 0.1)):
            self.check_alive()
            if not select.select([self._herald], [], [], 0.1)[0]:
                continue
            if self._stepped:
                self._clock = self._herald.accept()[0]
                self._clock.settimeout(_PATIENCE)
                return
            if b"READY=1" in self._herald.recv(1024):
                return
        raise RigError("the service did not become ready")

    def check_alive(self) -> None:
        if not self.killed and self._process.poll() is not None:
            lines = self._console.read_text(errors="replace").strip().splitlines()
            raise RigError(f"the service stopped: {lines[-1] if lines else 'it printed nothing'}")

    def step(self, now: float) -> None:
        """On a stepped clock, have it run one tick."""
        if self._clock:
            try:
                self._clock.send(STEP.pack(now))
                self._clock.recv(1)
            except TimeoutError:
                raise RigError("the service stopped ticking") from None
            except ConnectionError:
                self._process.wait()
                self.check_alive()

    def ask(self, do: str, **arguments: Any) -> Conversation:
        return Conversation(self._socket, do, **arguments)

    def signal_loop(self, number: int) -> None:
        self.killed = True
        with suppress(ProcessLookupError):
            os.kill(self.pids["control"], number)

    def kill_loop_and_standby(self) -> None:
        survivor = os.pidfd_open(self.pids["operator"])
        self.signal_loop(signal.SIGKILL)
        self._process.kill()
        if self._stepped:  # its last act takes no simulated time, like all else that it does
            select.select([survivor], [], [], _PATIENCE)
        os.close(survivor)

    def close(self, landed: bool) -> None:
        """In the air it would wait to land first, in a world that has stopped."""
        self._herald.close()
        if self._clock:
            self._clock.close()
        elif landed:
            self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_TIME if landed or self._clock else 0.0)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
