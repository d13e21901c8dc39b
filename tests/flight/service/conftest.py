"""A real `flight serve` on a stepped clock, wired to the timing bench's rigid body."""

import os
import select
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from msgspec.structs import replace

from common.vehicle import load_vehicle
from flight.client import Client
from flight.service.clocks import STEP
from flight.service.config import config_toml
from flight.signals import TICK_PERIOD
from flight.timing.bench import Bench

MISSION = """
start = [0.0, 0.0, 0.9]
goal = [{goal}]
room = {{ min = [-3, -3, 0], max = [4, 4, 3] }}

[[obstacle]]
center = [1.2, 0.0, 0.285]
size = [0.6, 0.6, 0.57]
"""
GRASP = """
[[object]]
name = "can"
shape = "cylinder"
center = [1.2, 0.0, 0.6]
size = [0.044, 0.044, 0.06]

[[step]]
do = "grasp"
object = "can"
"""


class Lab(ExitStack):
    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(TemporaryDirectory()))  # short enough for a socket
        self.bench = self.enter_context(Bench(load_vehicle()))
        self.body, self.autopilot = self.bench.body, self.bench.autopilot
        self.pool = ThreadPoolExecutor(4)
        self.callback(self.pool.shutdown, wait=False)
        self.systemd = self._bound("notify", socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.notified = set()
        self._clocks = self._bound("clock", socket.SOCK_SEQPACKET)
        self._clocks.listen()
        config = replace(self.bench.config(self.folder), stepped_clock="clock", retries=1)
        self.config_file = self.folder / "service.toml"
        self.config_file.write_text(config_toml(config))
        self.socket, self.client = config.socket, Client(config.socket)
        self.now = 1000.0
        self.start()

    def start(self):
        self.service = subprocess.Popen(
            [sys.executable, "-m", "flight", "serve", self.config_file],
            env=os.environ | {"NOTIFY_SOCKET": str(self.folder / "notify")},
        )
        self.callback(self.service.wait)
        self.callback(self.service.kill)
        with self.bench.servos.running(follow=False):
            while not select.select([self._clocks], [], [], 0.1)[0]:
                assert self.service.poll() is None
            self._clock = self.enter_context(self._clocks.accept()[0])
        self._clock.settimeout(900)

    def mission(self, goal="0.5, 0.0, 1.0", grasp=False):
        path = self.folder / "mission.toml"
        path.write_text(MISSION.format(goal=goal) + GRASP * grasp)
        return path

    def step(self):
        self.now += TICK_PERIOD
        self.bench.step(self.now)
        try:
            self._clock.send(STEP.pack(self.now))
            self._clock.recv(1)
            self.notified.add(self.systemd.recv(256).decode())
        except (ConnectionError, BlockingIOError):
            pass

    def run_for(self, seconds):
        for _ in range(round(seconds / TICK_PERIOD)):
            self.step()

    def until(self, condition, limit=300.0):
        end = self.now + limit
        while not condition():
            assert self.now < end, "it never happened"
            self.run_for(0.02)

    def wait(self, future):
        self.until(future.done)
        return future.result()

    def call(self, function, *arguments):
        """Keep the clock going while something talks to the service."""
        return self.wait(self.pool.submit(function, *arguments))

    def promptly(self, future):
        """Wait with the clock crawling, so that a slow thread misses little of the flight."""
        self.until(lambda: wait([future], timeout=0.05).done)
        return future.result()

    def ask(self, function):
        return self.promptly(self.pool.submit(function))

    def status(self):
        return self.ask(self.client.status)

    def failing(self):
        return {item.name: item for item in self.ask(self.client.check) if not item.ok}

    def await_ready(self):
        end = self.now + 60.0
        while self.failing():
            assert self.now < end, self.failing()
            self.run_for(0.2)

    def _bound(self, name, kind):
        bound = self.enter_context(socket.socket(socket.AF_UNIX, kind))
        bound.bind(str(self.folder / name))
        return bound


@pytest.fixture(scope="module")
def shared_lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(shared_lab):
    """Ready to fly from the origin. Each test leaves it on the floor."""
    shared_lab.body.p_WB = 0.0, 0.0, 0.2
    shared_lab.bench.can = 1.2, 0.0, 0.6
    shared_lab.run_for(0.6)
    shared_lab.await_ready()
    return shared_lab


@pytest.fixture
def own_lab():
    with Lab() as lab:
        lab.await_ready()
        yield lab
