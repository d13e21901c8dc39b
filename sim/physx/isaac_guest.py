"""Runs in Isaac Sim's Python and answers `isaac`. It may import nothing of Osprey's.

It makes the calls that Isaac Sim 6.2's own `RigidPrim` and `Articulation` make on their tensor
views. It has never been run in Isaac Sim.
"""

import math
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any


class Guest:
    """Isaac Sim's modules, NumPy among them, are imported only once its application runs."""

    app: Any = None

    def start(self) -> bool:
        if not find_spec("isaacsim"):
            return False
        from isaacsim import SimulationApp

        self.app = SimulationApp({"headless": True, "disable_viewport_updates": True})
        import carb
        from isaacsim.core.simulation_manager import SimulationManager

        # Tensors stay in host memory. The stage itself says whether a GPU steps it.
        for setting in ("suppressReadback", "updateToUsd", "updateVelocitiesToUsd"):
            carb.settings.get_settings().set_bool(f"/physics/{setting}", False)
        self._manager = SimulationManager
        return True

    def load(
        self,
        usd: str,
        step: float,
        contacts: int,
        bodies: list[str],
        vehicles: list[str],
        sensors: list[str],
    ) -> list[str]:
        from isaacsim.core.experimental.utils.stage import open_stage

        with tempfile.NamedTemporaryFile("w", suffix=".usda") as file:
            file.write(usd)
            file.flush()
            opened, _ = open_stage(file.name)
            self.app.update()
        if not opened or not math.isclose(self._manager.get_physics_dt(), step):
            raise RuntimeError("Isaac Sim did not take up the stage's physics scene")
        self._manager.initialize_physics()
        view = self._manager.get_physics_simulation_view()
        self._step, self._bodies = step, view.create_rigid_body_view(bodies)
        self._vehicles = view.create_articulation_view(vehicles)
        self._contacts = view.create_rigid_contact_view(
            sensors, filter_patterns=[], max_contact_data_count=contacts
        )
        if [*self._bodies.prim_paths, *self._contacts.sensor_paths] != [*bodies, *sensors]:
            raise RuntimeError("Isaac Sim's views have not kept the order of their paths")
        self._awake = [_warp(range(len(paths)), "int32") for paths in (bodies, vehicles)]
        return list(self._vehicles.shared_metatype.dof_names)

    def put(self, poses: Any, velocities: Any, bodies: Any, joints: Any, vehicles: Any) -> None:
        if len(vehicles):
            self._vehicles.set_dof_positions(_warp(joints), _warp(vehicles, "int32"))
            self._vehicles.set_dof_velocities(_warp(0 * joints), _warp(vehicles, "int32"))
        self._bodies.set_transforms(_warp(poses), _warp(bodies, "int32"))
        self._bodies.set_velocities(_warp(velocities), _warp(bodies, "int32"))

    def keep(self, *masks: Any) -> None:
        self._awake = [_warp(mask.nonzero()[0], "int32") for mask in masks]

    def step(self, wrenches: Any, goals: Any) -> dict[str, Any]:
        """Return the tensors that changed, by their names in `engine.Tensors`."""
        import numpy as np

        bodies, vehicles = self._awake
        forces, torques, points = map(_warp, np.hsplit(wrenches, 3))
        self._bodies.apply_forces_and_torques_at_position(
            forces, torques, points, indices=bodies, is_global=True
        )
        self._vehicles.set_dof_position_targets(_warp(goals), vehicles)
        self._manager.step()
        report = [array.numpy() for array in self._contacts.get_raw_contact_data(self._step)]
        *details, counts, firsts, others = report
        used = int((firsts + counts).max())
        names = "forces", "points", "normals", "gaps"
        return {
            "poses": self._bodies.get_transforms().numpy(),
            "velocities": self._bodies.get_velocities().numpy(),
            "joints": self._vehicles.get_dof_positions().numpy(),
            "spans": np.column_stack([counts, firsts]),
            "actors": others[:used].view(np.int64).reshape(-1, 1),  # only the other one is read
            **{name: values[:used] for name, values in zip(names, details, strict=True)},
        }

    def paths(self, actors: Any) -> list[str]:
        return list(self._contacts.get_other_actor_paths_from_ids(_warp(actors, "uint64")))


def _warp(values: Any, kind: str = "float32") -> Any:
    import numpy as np
    import warp

    return warp.array(np.ascontiguousarray(values, kind), dtype=getattr(warp, kind), device="cpu")


def serve(host: Connection) -> None:
    """Answer calls until the host hangs up."""
    guest = Guest()
    try:
        with suppress(EOFError, ConnectionError):
            while True:
                name, *arguments = host.recv()
                host.send(getattr(guest, name)(*arguments))
    except Exception:
        traceback.print_exc()  # closing the application may end the process
    finally:
        if guest.app:
            guest.app.close()


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
