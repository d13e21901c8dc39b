"""Fills the compile cache, by starting the service once against emulated hardware."""

import select
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from common.vehicle import load_vehicle
from flight.service.config import config_toml
from flight.timing.bench import Bench


def warm(folder: Path) -> int:
    with (
        Bench(load_vehicle()) as bench,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as ear,
    ):
        clock, path = str(folder / "clock"), folder / "flight.toml"
        ear.bind(clock)
        ear.listen()
        path.write_text(config_toml(replace(bench.config(folder), stepped_clock=clock)))
        command = [sys.executable, "-P", "-m", "flight", "serve", str(path)]
        with bench.servos.running(follow=False), subprocess.Popen(command) as service:
            while service.poll() is None:
                if select.select([ear], [], [], 0.2)[0]:
                    ear.accept()[0].close()  # it is ready, and stops when its clock does
        return service.returncode


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(warm(Path(scratch)))
