"""Sends the arm to a pose in one write, for when the program that drove it has died."""

import time
from collections.abc import Iterable
from contextlib import closing, suppress

from arm import registers as reg
from arm.bus import Bus
from arm.protocol import sync_write
from arm.settings import GRIPPER, ArmCalibration, ServoSettings
from common.errors import InputError

_PAUSE = 0.005  # s
_OPENINGS = 400  # a dying process may let go of the port a moment after its sockets
_REPEATS = 3  # the first may collide with the answers to its last request


def send_legs_to(
    settings: ServoSettings, calibration: ArmCalibration, joints: Iterable[float]
) -> bool:
    """Return whether the port could be had. The gripper is left as it is.

    The legs' watchdog can only stop them, so it is turned off: they then go on by themselves.
    """
    legs = settings.ids[:GRIPPER]
    goals = [calibration.ticks(index, angle) for index, angle in enumerate(joints)]
    packets = sync_write(reg.WATCHDOG, legs, [0] * len(legs))
    packets += sync_write(reg.GOAL_POSITION, legs, goals)
    for _ in range(_OPENINGS):
        with suppress(InputError), closing(Bus(settings.port, settings.baud)) as bus:
            for _ in range(_REPEATS):
                bus.send(packets)
                time.sleep(_PAUSE)
            return True
        time.sleep(_PAUSE)
    return False
