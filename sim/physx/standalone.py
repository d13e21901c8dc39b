"""PhysX on its own, through ovphysx.

Its tensor bindings are deprecated, but their successor is far slower a step.
"""

import atexit
import ctypes
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from common.errors import InputError
from common.records import Array
from sim.physx.engine import Selection, Tensors
from sim.plant import STEP


@cache
def start(gpu: bool) -> "Standalone":
    if not all(map(find_spec, ("ovphysx", "physx_usd_schemas", "newton_usd_schemas"))):
        raise InputError("--backend physx needs an extra: run `make physx` in a clone")
    if gpu and not has_gpu():
        raise InputError("--gpu found no NVIDIA GPU with a CUDA driver; leave it out for the CPU")
    return Standalone(gpu)


class Standalone:
    def __init__(self, gpu: bool) -> None:
        import ovphysx
        import ovstage

        self.gpu, keys = gpu, ovphysx.GlobalConfigKey
        if not gpu:
            ovphysx.set_global_config(keys.CPU_ONLY, True)
            ovphysx.set_global_config(keys.NUM_THREADS, 0)  # processes share out the cores
        spec: Any = find_spec("physx_usd_schemas")  # importing it would need USD's own library
        schemas = [*Path(spec.origin).parent.glob("*/resources"), ovphysx.newton_schema_root()]
        ovstage.population.register_usd_schemas(list(map(str, schemas)))
        self._physx = ovphysx.PhysX()
        ovphysx.enable_default_log_output(False)  # which is stdout, where only results belong
        ovphysx.enable_python_logging(min_severity=ovphysx.LogLevel.ERROR)
        atexit.register(self._physx.destroy)

    @contextmanager
    def load(self, usd: str, selection: Selection, tensors: Tensors) -> Iterator["_Stage"]:
        import ovstage

        physx, stage = self._physx, ovstage.Stage("osprey")
        with ExitStack() as loaded:
            loaded.callback(stage.destroy)
            domains = ovstage.PopulationDomain.PHYSICS
            ovstage.population.open_usd_from_string(stage, usd, ordinal=1, domains=domains)
            stage.advance_write_floor(ordinal=1).wait()
            physx.wait_task(physx.attach_ovstage(stage))
            loaded.callback(lambda: physx.wait_task(physx.detach_ovstage()))
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                bound = _Stage(physx, selection, tensors, loaded)
            yield bound


class _Stage:
    def __init__(
        self, physx: Any, selection: Selection, tensors: Tensors, loaded: ExitStack
    ) -> None:
        from ovphysx import TensorType
        from ovphysx._dlpack_utils import numpy_to_dltensor

        def bind(paths: list[str], kind: int) -> Any:
            binding = physx.create_tensor_binding(prim_paths=paths, tensor_type=kind)
            return loaded.enter_context(binding)

        bodies, vehicles, sensors = selection
        self._physx = physx
        self._poses = bind(bodies, TensorType.RIGID_BODY_POSE)
        self._velocities = bind(bodies, TensorType.RIGID_BODY_VELOCITY)
        self._wrenches = bind(bodies, TensorType.RIGID_BODY_WRENCH)
        self._disabled = bind(bodies, TensorType.RIGID_BODY_DISABLE_SIMULATION)
        self._scenery = ~np.isin(bodies, vehicles)
        self._joints = bind(vehicles, TensorType.ARTICULATION_DOF_POSITION)
        self._speeds = bind(vehicles, TensorType.ARTICULATION_DOF_VELOCITY)
        self._goals = bind(vehicles, TensorType.ARTICULATION_DOF_POSITION_TARGET)
        self._contacts = loaded.enter_context(
            physx.create_contact_binding(sensors, max_contact_data_count=len(tensors.forces))
        )
        assert (self._poses.prim_paths, self._contacts.sensor_paths) == (bodies, sensors)
        self.joint_names: list[str] = self._joints.dof_names
        # Described once: doing so at each call would take longer than a step of the physics.
        self._tensors = Tensors(*map(numpy_to_dltensor, tensors))
        self._at_rest = np.zeros_like(tensors.joints)
        self._awake: tuple[Array | None, Array | None] = None, None
        # Otherwise it warms up with a step of 1 ns, which turns rounding errors into speed.
        physx.step_sync(STEP)

    def put(self, bodies: Array, vehicles: Array) -> None:
        if len(vehicles):
            self._joints.write(self._tensors.joints, vehicles)
            self._speeds.write(self._at_rest, vehicles)
        self._poses.write(self._tensors.poses, bodies)
        self._velocities.write(self._tensors.velocities, bodies)

    def keep(self, bodies: Array, vehicles: Array) -> None:
        self._disabled.write((~bodies).astype(np.uint8), _rows(self._scenery & ~bodies))
        self._awake = _rows(bodies), _rows(vehicles)  # the other vehicles then fall asleep

    def step(self) -> None:
        t, (bodies, vehicles) = self._tensors, self._awake
        self._wrenches.write(t.wrenches, bodies)
        self._goals.write(t.goals, vehicles)
        self._physx.step_sync(STEP)
        self._poses.read(t.poses)
        self._velocities.read(t.velocities)
        self._joints.read(t.joints)
        self._contacts.read_raw_contact_data(
            t.forces, t.points, t.normals, t.gaps, t.spans, t.actors
        )

    def paths(self, actors: Array) -> list[str]:
        return self._contacts.get_other_actor_paths_from_ids(actors)


def _rows(mask: Array) -> Array:
    return np.flatnonzero(mask).astype(np.int32)


def has_gpu() -> bool:
    """Without one, PhysX would quietly use the CPU."""
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False
