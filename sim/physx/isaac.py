"""PhysX inside Isaac Sim, which runs in a Python of its own: it pins another MuJoCo and LLVM."""

import atexit
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing import Pipe
from pathlib import Path
from shutil import which
from typing import Any

from common.errors import InputError
from common.records import Array
from sim.physx.engine import Selection, Tensors
from sim.plant import STEP

PYTHON_VARIABLE = "OSPREY_ISAACSIM_PYTHON"

_CLOSING_TIME = 20.0  # s
_INSTALL = "`pip install --group isaacsim` in a Python 3.12 of its own; see docs/physx.md"


@cache
def start(gpu: bool) -> "Isaac":
    if not (python := which(named := os.environ.get(PYTHON_VARIABLE, ""))):
        raise InputError(
            f"--backend isaacsim needs {PYTHON_VARIABLE}, now {named!r}, "
            f"to name Isaac Sim's Python: {_INSTALL}"
        )
    return Isaac(python, gpu)


class Isaac:
    """Both the engine and its one stage. `isaac_guest` answers each call."""

    def __init__(self, python: str, gpu: bool) -> None:
        self.gpu, self.joint_names = gpu, list[str]()
        self._guest, theirs = Pipe()
        script = Path(__file__).with_name("isaac_guest.py")
        with theirs:
            # -P keeps this folder's modules from shadowing its own. It logs to stdout.
            self._process = subprocess.Popen(
                [python, "-P", script, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdout=sys.__stderr__,
            )
        atexit.register(self.close)
        if not self._call("start"):
            self.close()
            raise InputError(f"{PYTHON_VARIABLE} names {python}, which lacks Isaac Sim: {_INSTALL}")

    def close(self) -> None:
        self._guest.close()
        try:
            self._process.wait(_CLOSING_TIME)
        except subprocess.TimeoutExpired:
            self._process.kill()

    @contextmanager
    def load(self, usd: str, selection: Selection, tensors: Tensors) -> Iterator["Isaac"]:
        paths = ([str(path) for path in paths] for paths in selection)
        self._tensors = tensors
        self.joint_names = self._call("load", usd, STEP, len(tensors.forces), *paths)
        yield self

    def put(self, bodies: Array, vehicles: Array) -> None:
        t = self._tensors
        self._call("put", t.poses, t.velocities, bodies, t.joints, vehicles)

    def keep(self, bodies: Array, vehicles: Array) -> None:
        self._call("keep", bodies, vehicles)

    def step(self) -> None:
        t = self._tensors
        for name, values in self._call("step", t.wrenches, t.goals).items():
            getattr(t, name)[: len(values)] = values

    def paths(self, actors: Array) -> list[str]:
        return self._call("paths", actors)

    def _call(self, *request: Any) -> Any:
        try:
            self._guest.send(request)
            return self._guest.recv()
        except (EOFError, ConnectionError):
            raise InputError(
                f"Isaac Sim stopped during `{request[0]}`; its own messages, above, say why"
            ) from None
