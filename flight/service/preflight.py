"""What must hold before the service arms the vehicle."""

import math
import os
import shutil
from pathlib import Path

from arm.servos import describe_faults
from common.rotations import quat, rotate
from common.vectors import UP, norm, vec
from common.vehicle import Vehicle
from flight.check import Check
from flight.console import bundle_text
from flight.log.quota import make_room
from flight.px4.checks import check_px4
from flight.service.cockpit import Cockpit, words
from flight.service.config import ServiceConfig
from flight.service.planning import PlannerProcess
from flight.supervisor import Phase

MIN_POSE_RATE = 50.0  # Hz
MIN_FREE_MB = 200

_FRESH_POSE = 0.1  # s
_FLOOR_TOLERANCE, _LEVEL_TOLERANCE_DEG, _STILL = 0.04, 8.0, 0.15  # m, degrees, m/s
_BATTERY_MARGIN = 0.1


class Preflight:
    def __init__(
        self, config: ServiceConfig, vehicle: Vehicle, cockpit: Cockpit, planner: PlannerProcess
    ) -> None:
        self._config, self._vehicle = config, vehicle
        self._cockpit, self._planner = cockpit, planner
        self._counted = -math.inf, 0
        self._pose_rate = 0.0
        cockpit.listeners.append(self._count_poses)

    def checks(self) -> list[Check]:
        sample, report = self._cockpit.sample, self._cockpit.report
        located = sample.pose_age < _FRESH_POSE
        pose = (vec(sample.p_WB), quat(sample.q_WB)) if located else (None, None)
        items = [
            self._phase(),
            *check_px4(report.px4, self._vehicle, *pose),
            *self._reserve(),
            self._mocap(),
            *([self._standing()] if located and self._cockpit.phase == Phase.PREFLIGHT else []),
            self._servos(),
            self._models(),
            self._log(),
            self._real_time(),
        ]
        return [Check(c.name, bool(c.ok), c.detail, "" if c.ok else c.remedy) for c in items]

    def _count_poses(self, sample: object) -> None:
        now, (then, count) = self._cockpit.now, self._counted
        if now - then >= 1.0:
            self._counted = now, self._cockpit.report.poses[0]
            self._pose_rate = (self._counted[1] - count) / (now - then)

    def _phase(self) -> Check:
        phase = self._cockpit.phase
        return Check("phase", phase == Phase.PREFLIGHT, words(phase), "land and disarm first")

    def _reserve(self) -> list[Check]:
        left, reserve = self._cockpit.report.px4.status.battery, self._config.battery_reserve
        detail = f"{left:.0%} left, and the service lands at {reserve:.0%}"
        low = left < reserve + _BATTERY_MARGIN
        return [Check("battery reserve", False, detail, "fit a charged battery")] if low else []

    def _mocap(self) -> Check:
        if problem := self._cockpit.report.mocap_problem:
            return _failed("mocap", problem)
        if self._cockpit.sample.pose_age >= _FRESH_POSE:
            remedy = "check mocap.axes, and that no other body has the same marker pattern"
            return Check("mocap", False, "its poses jump, or disagree with the IMU", remedy)
        remedy = f"stream at {MIN_POSE_RATE:g} Hz or more, over a better network"
        return Check("mocap", self._pose_rate >= MIN_POSE_RATE, f"{self._pose_rate:.0f} Hz", remedy)

    def _standing(self) -> Check:
        sample = self._cockpit.sample
        height = sample.p_WB[2] + self._vehicle.body.foot[2]
        tilt_deg = math.degrees(math.acos(min(rotate(quat(sample.q_WB), UP)[2], 1.0)))
        if norm(vec(sample.v_WB)) > _STILL:
            return Check("standing", False, "the vehicle is moving", "put it down and step back")
        return Check(
            "standing",
            abs(height) <= _FLOOR_TOLERANCE and tilt_deg <= _LEVEL_TOLERANCE_DEG,
            f"feet at z = {height:.3f} m, tilted {tilt_deg:.1f} degrees",
            "stand it on the floor; put mocap's origin on the floor; check mocap.offset",
        )

    def _servos(self) -> Check:
        status = self._cockpit.report.arm
        if faults := describe_faults(status, self._config.servos):
            return _failed("servos", "; ".join(faults))
        return Check("servos", True, f"{status.voltage:.1f} V, {status.temperature:.0f} C")

    def _models(self) -> Check:
        planner = self._planner
        if planner.bundle_problem:
            return _failed("bundle", planner.bundle_problem)
        remedy = "wait, or read the service's journal"
        detail = (
            f"the planner: {planner.problem}" if planner.problem else bundle_text(planner.bundle)
        )
        return Check("bundle", not planner.problem, detail, remedy)

    def _log(self) -> Check:
        folder, failure = self._config.logs, self._cockpit.report.log_failure
        if not os.access(folder, os.W_OK):
            return Check("log", False, f"{folder} is not writable", "create it, or change `logs`")
        if failure:
            return Check(
                "log", False, _failed("log", failure).detail, "make room; restart the service"
            )
        quota_mb, grounded = self._config.log_quota_mb, self._cockpit.phase == Phase.PREFLIGHT
        if grounded and not make_room(Path(folder), quota_mb * 10**6):
            detail = f"logs that were never fetched fill the quota of {quota_mb} MB"
            return Check("log", False, detail, "run `deploy pull-logs`, or raise log_quota_mb")
        free_mb = shutil.disk_usage(folder).free // 10**6
        detail = f"{free_mb} MB free in {folder}"
        return Check("log", free_mb >= MIN_FREE_MB, detail, f"free at least {MIN_FREE_MB} MB")

    def _real_time(self) -> Check:
        """Without priority, any other program could stall the loop until PX4 lands blind."""
        config, granted = self._config, self._cockpit.report.privileges
        priority = "real-time" if granted.priority else "ordinary"
        memory = "locked" if granted.locked_memory else "unlocked (see LimitMEMLOCK)"
        ok = granted.priority or config.simulated or not config.realtime
        remedy = "give the service an rtprio limit of 45 (LimitRTPRIO), or set realtime = false"
        return Check("loop", ok, f"priority {priority}, memory {memory}", remedy)


def _failed(name: str, line: str) -> Check:
    """Make an item from a driver's "cause; remedy"."""
    detail, _, remedy = line.partition("; ")
    return Check(name, False, detail, remedy)
