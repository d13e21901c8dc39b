"""Stands in for Isaac Sim, with ovphysx beneath the names that Isaac Sim 6.2's source has.

It shows that the adapter is consistent with our reading of that source, and no more.
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import warp

from sim.physx.engine import Selection, new_tensors
from sim.physx.standalone import start
from sim.plant import STEP


class SimulationApp:
    def __init__(self, launch_config):
        assert launch_config["headless"]
        print("Simulation App Starting")  # the real one logs to stdout too
        self.manager = manager = _Manager()
        settings = SimpleNamespace(set_bool=lambda key, value: None)
        sys.modules.update(
            {
                "carb": SimpleNamespace(settings=SimpleNamespace(get_settings=lambda: settings)),
                "isaacsim.core.simulation_manager": SimpleNamespace(SimulationManager=manager),
                "isaacsim.core.experimental.utils.stage": SimpleNamespace(open_stage=manager.open),
            }
        )

    def update(self):
        pass

    def close(self):
        self.manager.loaded.close()


class _Manager:
    """Also every view that it hands out."""

    def __init__(self):
        self.loaded = ExitStack()

    def open(self, path):
        self.loaded.close()
        self.usd = Path(path).read_text()
        return True, None

    def get_physics_dt(self):
        return STEP

    def initialize_physics(self):
        pass

    def get_physics_simulation_view(self):
        return self

    def create_rigid_body_view(self, paths):
        self.prim_paths = paths
        return self

    def create_articulation_view(self, paths):
        self.vehicles = paths
        return self

    def create_rigid_contact_view(self, paths, filter_patterns, max_contact_data_count):
        self.sensor_paths = paths
        selection = Selection(self.prim_paths, self.vehicles, paths)
        self.tensors = new_tensors(selection, max_contact_data_count)
        self.stage = self.loaded.enter_context(start(False).load(self.usd, selection, self.tensors))
        self.shared_metatype = SimpleNamespace(dof_names=self.stage.joint_names)
        self.placed = np.zeros(0, np.int32)
        return self

    def set_dof_positions(self, data, indices):
        self.placed = _copy(self.tensors.joints, data, indices)

    def set_dof_velocities(self, data, indices):
        assert not data.numpy().any()

    def set_transforms(self, data, indices):
        _copy(self.tensors.poses, data, indices)

    def set_velocities(self, data, indices):
        self.stage.put(_copy(self.tensors.velocities, data, indices), self.placed)
        self.placed = self.placed[:0]

    def apply_forces_and_torques_at_position(self, forces, torques, points, indices, is_global):
        assert is_global
        self.tensors.wrenches[:] = 0.0
        for columns, data in zip(
            np.hsplit(self.tensors.wrenches, 3), (forces, torques, points), strict=True
        ):
            _copy(columns, data, indices)

    def set_dof_position_targets(self, data, indices):
        _copy(self.tensors.goals, data, indices)

    def step(self):
        self.stage.step()

    def get_transforms(self):
        return _warp(self.tensors.poses)

    def get_velocities(self):
        return _warp(self.tensors.velocities)

    def get_dof_positions(self):
        return _warp(self.tensors.joints)

    def get_raw_contact_data(self, dt):
        assert dt == STEP
        t = self.tensors
        spans, others = t.spans.T.astype(np.uint32), t.actors[:, 1].astype(np.uint64)
        return tuple(map(_warp, (t.forces, t.points, t.normals, t.gaps, *spans, others)))

    def get_other_actor_paths_from_ids(self, ids):
        assert ids.dtype == warp.uint64
        return self.stage.paths(ids.numpy())


def _copy(tensor, data, indices):
    assert (data.dtype, data.shape, indices.dtype) == (warp.float32, tensor.shape, warp.int32)
    rows = indices.numpy()
    tensor[rows] = data.numpy()[rows]
    return rows


def _warp(array):
    return SimpleNamespace(numpy=array.copy)
