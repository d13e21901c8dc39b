"""The arm and gripper in flight: one write and one read request a tick, and never a wait."""

import math
import struct
from collections.abc import Iterable
from typing import Annotated

import numpy as np

from arm import registers as reg
from arm.bus import Bus
from arm.grip import Grip, GripDetector
from arm.protocol import ALERT, BROADCAST, Instruction, addressed, encode, sync_write
from arm.settings import GRIPPER, ArmCalibration, ServoSettings
from arm.startup import power_up, tick_ranges
from common.records import Array, Record
from common.vectors import Stored3
from common.vehicle import Vehicle

_SILENCE = 0.1  # s without a reply
_HEALTH_EVERY = 20  # cycles; the health block takes the place of the motion block
_MISSES = 4  # cycles without a reply before a servo is asked last
_EASING_STEP = 5  # ticks a cycle, or 1.5 rad/s at 200 Hz, until the arm first meets its goals
_HOT = 65  # degrees C; the servos shut down from 70
_STATUS = Instruction.STATUS.value
_GOALS = struct.Struct("<5sBiBiBiBi")
_WRITE_GOALS = addressed(Instruction.SYNC_WRITE, reg.GOAL_POSITION.address, reg.GOAL_POSITION.size)


class ArmStatus(Record):
    joints: Stored3
    finger: float
    effort: Annotated[Array, 4]  # -1 to 1 of each servo's limit, positive as its angle rises
    heard: Annotated[Array, 4]  # when each last replied
    errors: Annotated[Array, 4]  # the Hardware Error Status registers
    voltage: float  # the lowest
    temperature: float  # the highest, in degrees C
    silent: int  # a bit for each servo
    faulted: int  # likewise: it reports a hardware error, or has lost torque
    grip: int


_STATUS_FIELDS = struct.Struct("18d3q")  # the same, for writing them all at once


class Servos:
    def __init__(
        self, settings: ServoSettings, calibration: ArmCalibration, vehicle: Vehicle
    ) -> None:
        self._settings, self._calibration = settings, calibration
        self._ranges = tick_ranges(settings, calibration, vehicle)
        self._zeros, self._slopes = calibration.zero, calibration.slopes
        self._index_of = {servo_id: index for index, servo_id in enumerate(settings.ids)}
        self._detector = GripDetector(vehicle.gripper)
        table = ArmStatus.table(1)
        self.status, self._status_bytes = table[0], np.asarray(table).view(np.uint8).data
        self.status.silent = 0b1111

        self._goals, self._errors, self._answered = [0] * 4, [0] * 4, [0] * 4
        self._angles, self._efforts, self._per_unit = [0.0] * 4, [0.0] * 4, [0.0] * 4
        self._decivolts, self._degrees = [0] * 4, [0] * 4
        self._heard = [-1e9] * 4  # finite, so that it can be shown and sent as JSON
        self._alerts = self._limp = self._cycle = 0
        self._grip = Grip.UNKNOWN
        self._easing = self._rearm = True
        self._last_sent = -math.inf

        # The gripper has no watchdog: stopping it would slacken its grip, and its force is limited.
        self._arm_watchdog = b"".join(
            sync_write(reg.WATCHDOG, settings.ids[:GRIPPER], [units] * GRIPPER)
            for units in (0, round(settings.watchdog / reg.WATCHDOG_UNIT))
        )
        self._ask_in_order([0, 1, 2, 3])
        self._bus = Bus(settings.port, settings.baud)

    def start(self) -> None:
        """Set the servos up and turn them on where they stand. This waits for their answers."""
        for index, travel in enumerate(self._ranges):
            self._goals[index], full = power_up(self._bus, self._settings, index, travel)
            self._per_unit[index] = math.copysign(1.0 / full, self._slopes[index])
        self._easing = self._rearm = True

    def resume(self, heard: float, joints: Iterable[float], finger: float) -> None:
        """Go on from another process, which had sent these goals on the same port by `heard`."""
        self._angles, self._heard = [*map(float, joints), float(finger)], [float(heard)] * 4
        self._easing = False

    @property
    def goals(self) -> list[float]:
        """The angles last asked for, or after `start`, those that the servos are holding."""
        return [self._calibration.angle(index, ticks) for index, ticks in enumerate(self._goals)]

    @property
    def finger_goal(self) -> float:
        """Straight after `start`, this tells whether an earlier run left the gripper closed."""
        return (self._goals[GRIPPER] - self._zeros[GRIPPER]) / self._slopes[GRIPPER]

    def command(self, now: float, joints: Iterable[float], finger: float) -> None:
        """Send goals, held to each servo's travel, and ask for the readings that `poll` takes."""
        goals, eased = self._goals, False
        for index, angle in enumerate(map(float, (*joints, finger))):
            ticks = self._zeros[index] + self._slopes[index] * angle
            if math.isfinite(ticks):
                low, high = self._ranges[index]
                goal = low if ticks < low else high if ticks > high else round(ticks)
                if self._easing and index != GRIPPER and abs(goal - goals[index]) > _EASING_STEP:
                    goal = goals[index] + (_EASING_STEP if goal > goals[index] else -_EASING_STEP)
                    eased = True
                goals[index] = goal
        self._easing = eased
        a, b, c, d = self._settings.ids
        body = _GOALS.pack(_WRITE_GOALS, a, goals[0], b, goals[1], c, goals[2], d, goals[3])
        packets = encode(BROADCAST, body)
        if self._rearm or now - self._last_sent > self._settings.watchdog / 2:
            packets, self._rearm = self._arm_watchdog + packets, False
        self._last_sent = now
        self._cycle += 1
        health = self._cycle % _HEALTH_EVERY == 0
        self._bus.send(packets + (self._read_health if health else self._read_motion))

    def poll(self, now: float) -> None:
        """Take in the replies that have come, and update `status`."""
        for servo_id, body in self._bus.receive():
            index = self._index_of.get(servo_id)
            if index is None or body[0] != _STATUS:
                continue
            if len(body) == 2 + reg.MOTION.size:
                self._take_motion(now, index, body)
            elif len(body) == 2 + reg.HEALTH.size:
                torque, self._errors[index], watchdog = reg.HEALTH.unpack_from(body, 2)
                self._limp = self._limp & ~(1 << index) | (not torque) << index
                self._rearm |= index != GRIPPER and watchdog <= 0
            else:
                continue
            self._alerts = self._alerts & ~(1 << index) | (body[1] >= ALERT) << index
            self._heard[index], self._answered[index] = now, self._cycle
        silent, faulted = 0, self._alerts | self._limp
        if self._cycle - min(self._answered) >= _MISSES or now - min(self._heard) > _SILENCE:
            silent = sum((now - heard > _SILENCE) << i for i, heard in enumerate(self._heard))
            self._ask_the_missing_last()
        _STATUS_FIELDS.pack_into(
            self._status_bytes,
            0,
            *self._angles,
            *self._efforts,
            *self._heard,
            *self._errors,
            0.1 * min(self._decivolts),
            max(self._degrees),
            silent,
            faulted,
            Grip.UNKNOWN if (silent | faulted) >> GRIPPER else self._grip,
        )

    def close(self) -> None:
        """Leave torque on: the watchdog stops the arm where it is, and the grip stays."""
        self._bus.close()

    def _take_motion(self, now: float, index: int, body: bytes) -> None:
        current, ticks, self._decivolts[index], self._degrees[index] = reg.MOTION.unpack_from(
            body, 2
        )
        self._angles[index] = angle = (ticks - self._zeros[index]) / self._slopes[index]
        self._efforts[index] = effort = current * self._per_unit[index]
        if index == GRIPPER:
            self._grip = self._detector.update(now, self.finger_goal, angle, effort)

    def _ask_the_missing_last(self) -> None:
        """In a sync read each servo waits for the one before, so a dead one mutes the rest."""
        missing = [i for i in self._order if self._cycle - self._answered[i] >= _MISSES]
        if missing and self._cycle % _MISSES == 0:
            self._ask_in_order([i for i in self._order if i != missing[0]] + missing[:1])

    def _ask_in_order(self, order: list[int]) -> None:
        self._order, ids = order, bytes(self._settings.ids[index] for index in order)
        self._read_motion, self._read_health = (
            encode(BROADCAST, addressed(Instruction.SYNC_READ, first.address, block.size) + ids)
            for first, block in ((reg.CURRENT, reg.MOTION), (reg.TORQUE, reg.HEALTH))
        )


def describe_faults(status: ArmStatus, settings: ServoSettings) -> list[str]:
    """Return a line for each thing that is wrong, with its remedy."""
    lines = []
    for index in range(4):
        if status.silent >> index & 1:
            lines.append(f"{settings.label(index)} is silent; check its power and cable")
        elif status.faulted >> index & 1:
            cause = reg.describe_errors(int(status.errors[index]))
            lines.append(f"{settings.label(index)}: {cause}, and restart the service")
    if status.temperature >= _HOT:
        lines.append(f"a servo is at {status.temperature:.0f} C; let it cool")
    return lines
