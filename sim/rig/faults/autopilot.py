"""Faults of PX4, and of how it is set up."""

import math
from collections.abc import Callable
from typing import Any

from common.rotations import about_z, compose, inverse
from common.vectors import ZERO
from flight.px4 import messages, parameters
from flight.px4.frames import from_euler, to_euler
from flight.px4.messages import Frame, mavlink, text_of
from flight.signals import TICK_PERIOD
from sim.rig.bench import Bench, Script
from sim.rig.faults.catalogue import Moment, fault
from sim.rig.faults.scripting import alter, until


@fault(Moment.READY)
def autopilot_reboot(bench: Bench) -> Script:
    bench.autopilot.reboot(bench.now)
    yield 1.0


@fault(Moment.POWER_ON)
def mode_ignored(bench: Bench) -> None:
    def unknown_mode(command: Any) -> Any:
        setting = command.command == mavlink.MAV_CMD_DO_SET_MODE
        return command._replace(param2=99.0) if setting else command  # PX4 accepts such a one

    alter(bench.wire.to_autopilot, messages.COMMAND_LONG, unknown_mode)


@fault(Moment.POWER_ON)
def offboard_refused(bench: Bench) -> Script:
    def lose_setpoints(frame: Frame) -> Frame | None:
        return None if frame.kind is messages.SET_ATTITUDE_TARGET else frame

    bench.wire.to_autopilot.rewrites.append(lose_setpoints)
    yield from until(lambda: math.isfinite(bench.wire.last_setpoint))
    yield 1.0
    bench.wire.to_autopilot.rewrites.remove(lose_setpoints)


@fault(Moment.POWER_ON)
def pose_as_mocap(bench: Bench) -> None:
    def rewrite(frame: Frame) -> Frame:
        if frame.kind is not messages.VISION_POSITION_ESTIMATE:
            return frame
        pose, kind = frame.message, messages.ATT_POS_MOCAP
        q = from_euler(pose.roll, pose.pitch, pose.yaw)
        return frame._replace(kind=kind, message=kind.new(pose.usec, *q, pose.x, pose.y, pose.z))

    bench.wire.to_autopilot.rewrites.append(rewrite)


def _turn_poses(bench: Bench, turn: Callable[[Any], Any]) -> None:
    def change(pose: Any) -> Any:
        roll, pitch, yaw = to_euler(turn(from_euler(pose.roll, pose.pitch, pose.yaw)))
        return pose._replace(roll=roll, pitch=pitch, yaw=yaw)

    alter(bench.wire.to_autopilot, messages.VISION_POSITION_ESTIMATE, change)


@fault(Moment.POWER_ON)
def frame_rotated(bench: Bench) -> None:
    _turn_poses(bench, lambda q: compose(about_z(math.pi / 2), q))


@fault(Moment.POWER_ON)
def pose_inverted(bench: Bench) -> None:
    _turn_poses(bench, inverse)


def _misreport(bench: Bench, name: str, **fields: float) -> None:
    def change(value: Any) -> Any:
        return value._replace(**fields) if text_of(value.param_id) == name else value

    alter(bench.wire.to_service, messages.PARAM_VALUE, change)


@fault(Moment.POWER_ON)
def parameter_as_float(bench: Bench) -> None:
    _misreport(bench, "COM_OBL_RC_ACT", param_value=4.0)


@fault(Moment.POWER_ON)
def parameter_as_bit(bench: Bench) -> None:
    name = parameters.STICK_OVERRIDE
    _misreport(bench, name, param_value=parameters.encode(name, 1)["param_value"])


@fault(Moment.LANDING)
def not_landed(bench: Bench) -> Script:
    """The gyro reads a vehicle that rocks on its feet, which holds off the land detector."""
    yield from until(lambda: bench.world.contacts.standing)
    for tick in range(round(3.0 / TICK_PERIOD)):
        angle = math.tau * 8.0 * tick * TICK_PERIOD
        bench.gyro_error = 0.5 * math.cos(angle), 0.5 * math.sin(angle), 0.0
        yield 0.0
    bench.gyro_error = ZERO
