"""A companion computer in a temporary folder: a real sshd on loopback, and the rig on its wires."""

import getpass
import json
import os
import select
import shlex
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from common.kernel import _CACHE_ROOT
from deploy.cli import main
from deploy.installer import write_runner
from deploy.kit import add_osprey
from deploy.layout import COMPLETE, Layout
from deploy.ssh import Host
from flight.client import Client
from flight.log.reader import read_log
from flight.service.config import config_toml
from planner.bundle import critic_files
from planner.mission import load_mission
from sim.rig.bench import Bench, Setup
from tests.deploy import systemctl

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")
CLONE = Path(__file__).parents[2]
MISSION = load_mission(CLONE / "tests/sim/rig/swoop.toml")
CRITIC, _ = critic_files("grasp")
PATIENCE = 600  # s; on a slow machine, something may have to compile
ANY_BUDGET = "60000"  # ms for a plan


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


class Companion(ExitStack):
    def __init__(self, **environment):
        super().__init__()
        if not SSHD or (os.geteuid() == 0 and not Path("/run/sshd").is_dir()):
            pytest.skip("needs openssh-server, and as root the folder /run/sshd")
        self.folder = Path(self.enter_context(TemporaryDirectory()))  # short enough for a socket
        self.root = self.folder / "root"
        self.layout, self.client = Layout(self.root), Client(self.root / "flight.sock")
        self.root.mkdir()
        self.host = Host("vehicle", self.layout, self.folder / "ssh_config")
        self.access = ["--ssh-config", str(self.host.ssh_config), "--root", str(self.root)]
        self.profile = self.folder / "profile"  # read before each command, as by a login shell
        self.profile.write_text("")
        self.notified = set()
        self.hurry = self.crawl = False  # with neither, the rig idles along
        self._clock, self._closing = None, False
        self._start_sshd({"HOME": self.folder, "TMPDIR": self.folder} | environment)

    def deploy(self, *words):
        out, err = StringIO(), StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            code = main([*map(str, words), "vehicle", *self.access])
        return Result(code, out.getvalue(), err.getvalue())

    def push(self, bundle, *words):
        return self.deploy("push-model", bundle, "--budget-ms", ANY_BUDGET, *words)

    @contextmanager
    def logging_in_with(self, script):
        self.profile.write_text(script)
        try:
            yield
        finally:
            self.profile.write_text("")

    def connect_rig(self):
        """Return a configuration file for a service that is to fly on it."""
        self._systemd = self._bound("notify", socket.SOCK_DGRAM)
        self._clocks = self._bound("clock", socket.SOCK_SEQPACKET)
        self._clocks.listen()
        self._wiring = self.enter_context(ExitStack())
        with patch("sim.rig.bench.ServiceProcess", self._adopt):
            setup = Setup(stepped=True, mocap="natnet", logs=self.layout.state / "logs")
            self.bench = Bench(MISSION, setup, self.folder, self._wiring)
        thread = threading.Thread(target=self._run_rig, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(setattr, self, "_closing", True)
        self.callback(systemctl.stop, self.root, signal.SIGKILL)
        self.callback(self.layout.systemctl.unlink)  # so that nothing can start it again
        return self.folder / "flight.toml"

    def prebuilt(self, mark=""):
        """Return a wheel whose release is there already, as this environment and its kernels."""
        wheel = self.folder / f"osprey-0{mark}-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            for path in (*CLONE.glob("deploy/*.py"), *CLONE.glob("deploy/templates/*")):
                archive.write(path, path.relative_to(CLONE))
            archive.write(CLONE / "common/vehicle.toml", "common/vehicle.toml")
        with TemporaryDirectory() as kit:
            release = self.layout.releases / add_osprey(Path(kit), str(wheel))
        write_runner(release, Path(sys.executable), _CACHE_ROOT, self.layout.user)
        (release / COMPLETE).touch()
        return wheel

    def install_prebuilt(self):
        done = self.deploy("install", "--source", self.prebuilt(), "--config", self.connect_rig())
        assert done.code == 0, done.err
        assert self.running()

    def await_ready(self):
        self.hurry = True
        wait_until(lambda: self.client.status()["ready"])
        self.hurry = False

    def take_off(self, job, **arguments):
        """Return the job's replies once the vehicle is armed. The rig crawls until `finish`."""
        self.await_ready()
        self.crawl = self.hurry = True
        replies = self.client.follow(job, **arguments)
        assert any(reply.get("stage") == "takeoff" for reply in replies)
        wait_until(lambda: self.bench.wire.armed)
        return replies

    def finish(self, replies):
        self.crawl = False
        ending = list(replies)[-1]
        wait_until(lambda: not ending["log"] or read_log(ending["log"]).finished)
        self.hurry = False
        return ending

    def running(self):
        """Return the folder of the service's bundle, once that is seen to pass its check."""
        assert next(item for item in self.client.check() if item.name == "bundle").ok
        return Path(self.client.status()["bundle"]["folder"])

    def _adopt(self, config, *_):
        """The rig takes this for the service that it would have started itself."""
        paths = {"socket": str(self.client.path), "stepped_clock": str(self.root / "clock")}
        (self.folder / "flight.toml").write_text(config_toml(replace(config, retries=0, **paths)))
        methods = {"await_ready": lambda: None, "close": lambda landed: None, "step": self._step}
        return type("Service", (), methods)

    def _step(self, now):
        with suppress(ConnectionError):
            self._clock.send(struct.pack("<d", now))
            if self._clock.recv(1):
                return
        self._clock = None

    def _run_rig(self):
        while not self._closing:
            if self._clock:
                self.bench.tick()
                if (self.crawl and self.bench.wire.armed) or not self.hurry:
                    time.sleep(0.05)
            else:
                with self.bench.servos.running(follow=False):
                    while not (self._closing or self._clock):
                        if select.select([self._clocks], [], [], 0.1)[0]:
                            self._clock = self._wiring.enter_context(self._clocks.accept()[0])
            while select.select([self._systemd], [], [], 0)[0]:
                self.notified.add(message := self._systemd.recv(256).decode())
                if message == "READY=1":
                    (self.root / "ready").touch()

    def _bound(self, name, kind):
        bound = self.enter_context(socket.socket(socket.AF_UNIX, kind))
        bound.bind(str(self.root / name))
        return bound

    def _start_sshd(self, environment):
        folder = self.folder
        variables = " ".join(f"{name}={value}" for name, value in environment.items())
        for key in ("host_key", "key"):
            command = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
            subprocess.run(command, check=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (folder / "bin").mkdir()
        (folder / "bin/python3").symlink_to(Path(sys.executable).resolve())
        (fake := self.layout.systemctl).parent.mkdir(parents=True)
        command = shlex.join([sys.executable, "-IS", systemctl.__file__, str(self.root)])
        fake.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        fake.chmod(0o755)
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\n"
            f"PidFile {folder}/sshd.pid\n"
            f"AuthorizedKeysFile {folder}/key.pub\nStrictModes no\nPasswordAuthentication no\n"
            f"KexAlgorithms curve25519-sha256\nSetEnv {variables}\n"
            f"ForceCommand PATH={folder}/bin:$PATH; . {self.profile}; "
            'eval "exec $SSH_ORIGINAL_COMMAND"\n'
        )
        (folder / "known_hosts").write_text(
            f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}"
        )
        self.host.ssh_config.write_text(
            f"Host vehicle\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\n"
            f"IdentityFile {folder}/key\nIdentitiesOnly yes\nBatchMode yes\n"
            f"UserKnownHostsFile {folder}/known_hosts\nStrictHostKeyChecking yes\n"
        )
        sshd = subprocess.Popen(
            [SSHD, "-D", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]
        )
        self.callback(sshd.wait)
        self.callback(sshd.terminate)
        wait_until(lambda: (folder / "sshd.pid").exists() or sshd.poll() is not None)
        assert sshd.poll() is None, (folder / "sshd.log").read_text()
