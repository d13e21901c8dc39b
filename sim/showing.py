"""How `sim fly` shows a flight. Each way is imported only when asked for, to start fast."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from common.cli import say
from common.outputs import check_output
from common.vehicle import Vehicle
from planner.mission import Mission
from planner.trajectory import Trajectory
from sim.simulator import Flight, Session


@dataclass(frozen=True)
class Showing:
    """Raises InputError at once for anything that would fail after the flight."""

    report: Path | None
    video: Path | None
    viewer: bool

    def __post_init__(self) -> None:
        if self.report:
            check_output("--report", self.report, ".html")
        if self.video:
            from sim.video import open_gl

            check_output("--video", self.video, ".gif")
            open_gl().free()
        if self.viewer:
            from sim.viewer import check_display

            check_display()

    def conductor(
        self, mission: Mission, vehicle: Vehicle, trajectory: Trajectory
    ) -> Callable[[Session], None]:
        if not self.viewer:
            return Session.run
        from sim.viewer import watch

        return partial(watch, mission, vehicle, trajectory)

    def write(self, flight: Flight, title: str) -> None:
        if self.report:
            from sim.report import write_report

            write_report(flight, title, self.report)
            say(f"Wrote {self.report}")
        if self.video and not flight.trajectory.ok:
            say(f"Nothing flew, so {self.video} was not written")
        elif self.video:
            from sim.video import write_video

            write_video(flight, self.video)
            say(f"Wrote {self.video}")
