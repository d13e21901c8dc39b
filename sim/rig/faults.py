"""What `sim rig --fault` can do to a flight. docs/failsafes.md gives the response to each."""

import math
import os
import random
import resource
import signal
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from arm.emulator import EmulatedServos
from common.errors import InputError
from common.rotations import about_z, compose, inverse
from common.settings import choices
from common.vectors import ZERO, clamp, scale
from flight.px4 import messages, parameters
from flight.px4.frames import from_euler, to_euler
from flight.px4.messages import Frame, Kind, mavlink, text_of
from flight.px4.standin.autopilot import KILL_CHANNEL
from flight.signals import TICK_PERIOD
from sim.rig.bench import Bench, Script
from sim.rig.pilot import take_over
from sim.rig.wire import Lane


class Moment(Enum):
    POWER_ON = auto()
    READY = auto()  # the pre-flight check has passed
    IN_FLIGHT = auto()  # in the hover at `start`, or when --fault-at says
    LANDING = auto()


class Fault(NamedTuple):
    name: str
    moment: Moment
    script: Callable[[Bench], Script | None]
    needs: str  # "radio", "servos" or "object", if it cannot do without the simulated one


FAULTS: dict[str, Fault] = {}


def find_fault(name: str) -> Fault:
    if name not in FAULTS:
        raise InputError(f"--fault {name!r} is unknown; {choices(name, FAULTS)}")
    return FAULTS[name]


def _fault(moment: Moment, needs: str = "") -> Callable[[Callable[[Bench], Script | None]], None]:
    def register(script: Callable[[Bench], Script | None]) -> None:
        name = script.__name__.replace("_", "-")
        FAULTS[name] = Fault(name, moment, script, needs)

    return register


def _alter(lane: Lane, kind: Kind, change: Callable[[Any], Any]) -> None:
    """Put each message of this kind through `change`, which returns None to drop it."""

    def rewrite(frame: Frame) -> Frame | None:
        message = change(frame.message) if frame.kind is kind else frame.message
        return message and frame._replace(message=message)

    lane.rewrites.append(rewrite)


def _lasting(seconds: float, hook: Any, *lists: list[Any]) -> Script:
    for hooks in lists:
        hooks.append(hook)
    yield seconds
    for hooks in lists:
        hooks.remove(hook)


def _until(condition: Callable[[], object]) -> Script:
    while not condition():
        yield 0.0


def _emulated(bench: Bench) -> EmulatedServos:
    assert isinstance(bench.servos, EmulatedServos)
    return bench.servos


# Motion capture.


@_fault(Moment.IN_FLIGHT)
def mocap_dropout(bench: Bench) -> Script:
    bench.mocap_on = False
    yield 0.3
    bench.mocap_on = True


@_fault(Moment.IN_FLIGHT)
def mocap_loss(bench: Bench) -> None:
    bench.mocap_on = False


@_fault(Moment.IN_FLIGHT)
def mocap_jump(bench: Bench) -> Script:
    bench.mocap_error = 0.6, -0.6, -0.5
    yield 0.2
    bench.mocap_error = ZERO


@_fault(Moment.LANDING)
def mocap_touchdown(bench: Bench) -> Script:
    yield from _until(lambda: bench.world.plant.p_WB[2] < bench.world.parked[2] + 0.05)
    bench.mocap_on = False


# The link.


@_fault(Moment.IN_FLIGHT)
def link_loss(bench: Bench) -> None:
    bench.wire.to_autopilot.cut = bench.wire.to_service.cut = True


@_fault(Moment.IN_FLIGHT)
def link_garbage(bench: Bench) -> Script:
    noise = random.Random(bench.world.draws.seed)

    def garble(data: bytes) -> bytes:
        garbled = bytearray(noise.randbytes(noise.randrange(16)) + data)
        if garbled and noise.random() < 0.2:
            garbled[noise.randrange(len(garbled))] ^= 1 << noise.randrange(8)
        return bytes(garbled)

    return _lasting(2.0, garble, bench.wire.to_autopilot.garbles, bench.wire.to_service.garbles)


@_fault(Moment.POWER_ON)
def link_saturated(bench: Bench) -> None:
    def thin(imu: Any) -> Any:
        return imu if round(bench.now / TICK_PERIOD) % 3 == 0 else None

    _alter(bench.wire.to_service, messages.HIGHRES_IMU, thin)


@_fault(Moment.POWER_ON)
def link_slow(bench: Bench) -> None:
    bench.wire.to_autopilot.delay = bench.wire.to_service.delay = 0.03


@_fault(Moment.IN_FLIGHT)
def clock_jump(bench: Bench) -> Script:
    def ahead(frame: Frame) -> Frame:
        message = frame.message
        if frame.kind is messages.TIMESYNC and message.tc1:
            message = message._replace(tc1=message.tc1 + 10**12)
        elif hasattr(message, "time_usec"):
            message = message._replace(time_usec=message.time_usec + 10**9)
        return frame._replace(message=message)

    return _lasting(2.0, ahead, bench.wire.to_service.rewrites)


def _flip_mask(bench: Bench, bit: int) -> Script:
    """The encoder cannot send such a mask, so it comes about the one other way: as line noise."""

    def flip(data: bytes) -> bytes:
        for kind, system, component, message in bench.wire.to_autopilot.frames:
            if kind is messages.SET_ATTITUDE_TARGET and round(bench.now / TICK_PERIOD) % 4 == 0:
                sound = kind.pack(message, system, component, 0)
                wrong = message._replace(type_mask=message.type_mask ^ bit)
                return data + kind.pack(wrong, system, component, 0)[:-2] + sound[-2:]
        return data

    return _lasting(2.0, flip, bench.wire.to_autopilot.garbles)


@_fault(Moment.IN_FLIGHT)
def thrust_ignored(bench: Bench) -> Script:
    return _flip_mask(bench, mavlink.ATTITUDE_TARGET_TYPEMASK_THROTTLE_IGNORE)


@_fault(Moment.IN_FLIGHT)
def attitude_with_rates(bench: Bench) -> Script:
    return _flip_mask(bench, mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE)


# The autopilot.


@_fault(Moment.READY)
def autopilot_reboot(bench: Bench) -> Script:
    bench.autopilot.reboot(bench.now)
    yield 1.0


@_fault(Moment.POWER_ON)
def mode_ignored(bench: Bench) -> None:
    def unknown_mode(command: Any) -> Any:
        setting = command.command == mavlink.MAV_CMD_DO_SET_MODE
        return command._replace(param2=99.0) if setting else command  # PX4 accepts such a one

    _alter(bench.wire.to_autopilot, messages.COMMAND_LONG, unknown_mode)


@_fault(Moment.POWER_ON)
def offboard_refused(bench: Bench) -> Script:
    def lose_setpoints(frame: Frame) -> Frame | None:
        return None if frame.kind is messages.SET_ATTITUDE_TARGET else frame

    bench.wire.to_autopilot.rewrites.append(lose_setpoints)
    yield from _until(lambda: math.isfinite(bench.wire.last_setpoint))
    yield 1.0
    bench.wire.to_autopilot.rewrites.remove(lose_setpoints)


@_fault(Moment.POWER_ON)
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

    _alter(bench.wire.to_autopilot, messages.VISION_POSITION_ESTIMATE, change)


@_fault(Moment.POWER_ON)
def frame_rotated(bench: Bench) -> None:
    _turn_poses(bench, lambda q: compose(about_z(math.pi / 2), q))


@_fault(Moment.POWER_ON)
def pose_inverted(bench: Bench) -> None:
    _turn_poses(bench, inverse)


def _misreport(bench: Bench, name: str, **fields: float) -> None:
    def change(value: Any) -> Any:
        return value._replace(**fields) if text_of(value.param_id) == name else value

    _alter(bench.wire.to_service, messages.PARAM_VALUE, change)


@_fault(Moment.POWER_ON)
def parameter_as_float(bench: Bench) -> None:
    _misreport(bench, "COM_OBL_RC_ACT", param_value=4.0)


@_fault(Moment.POWER_ON)
def parameter_as_bit(bench: Bench) -> None:
    name = parameters.STICK_OVERRIDE
    _misreport(bench, name, param_value=parameters.encode(name, 1)["param_value"])


@_fault(Moment.LANDING)
def not_landed(bench: Bench) -> Script:
    """The gyro reads a vehicle that rocks on its feet, which holds off the land detector."""
    yield from _until(lambda: bench.world.contacts.standing)
    for tick in range(round(3.0 / TICK_PERIOD)):
        angle = math.tau * 8.0 * tick * TICK_PERIOD
        bench.gyro_error = 0.5 * math.cos(angle), 0.5 * math.sin(angle), 0.0
        yield 0.0
    bench.gyro_error = ZERO


# The pilot.


@_fault(Moment.IN_FLIGHT, "radio")
def pilot_takeover(bench: Bench) -> Script:
    return take_over(bench)


@_fault(Moment.POWER_ON, "radio")
def kill_switch(bench: Bench) -> Script:
    yield from _until(lambda: bench.wire.armed)
    bench.radio.sticks[KILL_CHANNEL] = 1.0
    yield 1.0
    bench.radio.sticks[KILL_CHANNEL] = -1.0  # soon enough for PX4 to restart the motors


# Power.


@_fault(Moment.IN_FLIGHT)
def low_battery(bench: Bench) -> None:
    _alter(
        bench.wire.to_service,
        messages.BATTERY_STATUS,
        lambda battery: battery._replace(battery_remaining=15),
    )


@_fault(Moment.IN_FLIGHT)
def battery_sag(bench: Bench) -> Script:
    for _ in range(20):
        bench.world.weaken_rotors(0.85 ** (1 / 20))
        yield 0.1


@_fault(Moment.POWER_ON)
def thrust_mismatch(bench: Bench) -> None:
    bench.world.weaken_rotors(0.8)


# The servos.


@_fault(Moment.IN_FLIGHT, "servos")
def servo_silent(bench: Bench) -> None:
    _emulated(bench).silence(1)


@_fault(Moment.IN_FLIGHT, "servos")
def servo_overload(bench: Bench) -> None:
    _emulated(bench).overload(1)


# The computer.


@_fault(Moment.IN_FLIGHT)
def planner_crash(bench: Bench) -> None:
    os.kill(bench.service.pids["planner"], signal.SIGKILL)


@_fault(Moment.IN_FLIGHT)
def service_kill(bench: Bench) -> None:
    bench.service.kill()


@_fault(Moment.IN_FLIGHT, "radio")
def companion_stall(bench: Bench) -> Script:
    bench.radio.on = False
    bench.service.pause(True)
    yield 1.0
    bench.service.pause(False)


@_fault(Moment.IN_FLIGHT)
def disk_full(bench: Bench) -> None:
    resource.prlimit(bench.service.pids["log"], resource.RLIMIT_FSIZE, (0, 0))


# The room.


@_fault(Moment.IN_FLIGHT, "object")
def object_missing(bench: Bench) -> None:
    bench.world.remove_object(bench.world.targets[0])


@_fault(Moment.IN_FLIGHT, "object")
def object_snagged(bench: Bench) -> None:
    bench.world.snag_object(bench.world.targets[0])


@_fault(Moment.IN_FLIGHT)
def geofence(bench: Bench) -> Script:
    """A rope drags the vehicle at 1.5 m/s to the nearest wall, and slackens there."""
    world, room = bench.world, bench.world.mission.room

    def gap(wall: tuple[int, float]) -> float:
        axis, sign = wall
        return sign * ((room.max if sign > 0 else room.min)[axis] - world.plant.p_WB[axis])

    axis, sign = wall = min(((axis, sign) for axis in (0, 1) for sign in (-1.0, 1.0)), key=gap)
    outward = sign * (axis == 0), sign * (axis == 1), 0.0
    pull, gives_up = 0.0, bench.now + 5.0
    while gap(wall) > 0.1 and bench.now < gives_up and not world.contacts.standing:
        shortfall = 1.5 - sign * world.plant.v_WB[axis]
        pull = clamp(pull + 0.3 * shortfall, 0.0, 30.0)
        world.push(scale(max(pull + 10.0 * shortfall, 0.0), outward))
        yield 0.0
    for step in reversed(range(10)):
        world.push(scale(pull * step / 10, outward))
        yield 0.05
