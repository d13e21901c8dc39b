"""Faults of the MAVLink cable."""

import random
from typing import Any

from flight.px4 import messages
from flight.px4.messages import Frame, mavlink
from flight.signals import TICK_PERIOD
from sim.rig.bench import Bench, Script
from sim.rig.faults.catalogue import Moment, fault
from sim.rig.faults.scripting import alter, lasting


@fault(Moment.IN_FLIGHT)
def link_loss(bench: Bench) -> None:
    bench.wire.to_autopilot.cut = bench.wire.to_service.cut = True


@fault(Moment.IN_FLIGHT)
def link_garbage(bench: Bench) -> Script:
    noise = random.Random(bench.world.draws.seed)

    def garble(data: bytes) -> bytes:
        garbled = bytearray(noise.randbytes(noise.randrange(16)) + data)
        if garbled and noise.random() < 0.2:
            garbled[noise.randrange(len(garbled))] ^= 1 << noise.randrange(8)
        return bytes(garbled)

    return lasting(2.0, garble, bench.wire.to_autopilot.garbles, bench.wire.to_service.garbles)


@fault(Moment.POWER_ON)
def link_saturated(bench: Bench) -> None:
    def thin(imu: Any) -> Any:
        return imu if round(bench.now / TICK_PERIOD) % 3 == 0 else None

    alter(bench.wire.to_service, messages.HIGHRES_IMU, thin)


@fault(Moment.POWER_ON)
def link_slow(bench: Bench) -> None:
    bench.wire.to_autopilot.delay = bench.wire.to_service.delay = 0.03


@fault(Moment.IN_FLIGHT)
def clock_jump(bench: Bench) -> Script:
    def ahead(frame: Frame) -> Frame:
        message = frame.message
        if frame.kind is messages.TIMESYNC and message.tc1:
            message = message._replace(tc1=message.tc1 + 10**12)
        elif hasattr(message, "time_usec"):
            message = message._replace(time_usec=message.time_usec + 10**9)
        return frame._replace(message=message)

    return lasting(2.0, ahead, bench.wire.to_service.rewrites)


def _flip_mask(bench: Bench, bit: int) -> Script:
    """The encoder cannot send such a mask, so it comes about the one other way: as line noise."""

    def flip(data: bytes) -> bytes:
        for kind, system, component, message in bench.wire.to_autopilot.frames:
            if kind is messages.SET_ATTITUDE_TARGET and round(bench.now / TICK_PERIOD) % 4 == 0:
                sound = kind.pack(message, system, component, 0)
                wrong = message._replace(type_mask=message.type_mask ^ bit)
                return data + kind.pack(wrong, system, component, 0)[:-2] + sound[-2:]
        return data

    return lasting(2.0, flip, bench.wire.to_autopilot.garbles)


@fault(Moment.IN_FLIGHT)
def thrust_ignored(bench: Bench) -> Script:
    return _flip_mask(bench, mavlink.ATTITUDE_TARGET_TYPEMASK_THROTTLE_IGNORE)


@fault(Moment.IN_FLIGHT)
def attitude_with_rates(bench: Bench) -> Script:
    return _flip_mask(bench, mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE)
