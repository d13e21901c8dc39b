"""Chooses the physics engine. PhysX is imported only when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from cyclopts import Parameter

from common.batches import in_batches
from common.cli import Count
from common.errors import InputError
from common.vehicle import Vehicle
from sim import mujoco_world
from sim.world import Job, Result

if TYPE_CHECKING:
    from sim.physx.engine import Engine

Name = Literal["mujoco", "physx", "isaacsim"]
Item = TypeVar("Item")

_FEW, _MANY = 16, 256


@Parameter(name="*")
@dataclass(frozen=True)
class Backend:
    name: Annotated[Name, Parameter(name="--backend")] = "mujoco"
    """The physics engine. The other two need installing; see docs/physx.md."""
    gpu: bool = False
    """Step PhysX on an NVIDIA GPU."""
    envs: Count | None = None
    """Episodes that a process takes at once; by default 16, or 256 on a GPU or in Isaac Sim."""

    @property
    def workers(self) -> int | None:
        """By default; None is one a core."""
        return 1 if self._is_heavy else None

    def check(self) -> None:
        """Raise an InputError if it cannot run here."""
        if self.name != "mujoco":
            self._engine()
        elif self.gpu:
            raise InputError("MuJoCo runs on the CPU alone; add --backend physx to --gpu")

    def batches(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        return in_batches(items, self.envs or (_MANY if self._is_heavy else _FEW))

    def run(self, vehicle: Vehicle, jobs: Sequence[Job[Result]]) -> list[Result]:
        """Give each job's script a world, run it to its end, and return what it returns."""
        if self.name == "mujoco":
            return mujoco_world.run_jobs(vehicle, jobs)
        from sim.physx.batch import run_batch

        engine = self._engine()
        return [done for batch in self.batches(jobs) for done in run_batch(engine, vehicle, batch)]

    @property
    def _is_heavy(self) -> bool:
        """Whether a step, and a process, cost much however few the episodes are."""
        return self.gpu or self.name == "isaacsim"

    def _engine(self) -> "Engine":
        from sim.physx import isaac, standalone

        return (standalone.start if self.name == "physx" else isaac.start)(self.gpu)


MUJOCO = Backend()
