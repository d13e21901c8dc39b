"""The rungs of the commissioning ladder in which the service only watches."""

import math

import numpy as np

from common.rotations import compose, inverse, quat, to_rotation_vector, unrotate
from common.vectors import UP, Vec3, dot, unit, vec
from estimation.filter import filter_parameters
from flight.sample import Sample
from flight.service.ladder import as_table
from flight.service.sortie import Interrupted, Sortie
from flight.signals import TICK_PERIOD
from flight.supervisor import Phase

# What the user does by hand, and the body axis that it turns the vehicle about.
MOVES: dict[str, Vec3] = {
    "tip its right side down": (1.0, 0.0, 0.0),
    "tip its nose down": (0.0, 1.0, 0.0),
    "turn its nose to the left": (0.0, 0.0, 1.0),
}
_ENOUGH, _BACK = math.radians(20), math.radians(7)
_ALIGNED = math.cos(math.radians(35))
_PATIENCE = 60.0  # s for each move
_MAX_POSE_GAP = 0.1  # s


async def sign_check(sortie: Sortie) -> None:
    """The user turns the disarmed vehicle about each axis. Gyro and mocap must both agree."""
    cockpit = sortie.cockpit
    sortie.carry_on(Phase.PREFLIGHT)
    if cockpit.report.mocap_problem or not cockpit.report.px4.status.connected:
        raise Interrupted("it needs PX4 and mocap; run `flight check`")
    with cockpit.recording() as samples:
        await cockpit.pause(0.3)
    felt = unit(vec(np.nanmean(as_table(samples)["inputs"]["accelerometer"], axis=0)))
    if not min(dot(felt, UP), unrotate(quat(cockpit.sample.q_WB), UP)[2]) > _ALIGNED:
        raise Interrupted("the IMU or mocap is not upright; check SENS_BOARD_ROT and mocap.axes")
    for move, axis in MOVES.items():
        sortie.say(f"with the propellers off, {move} by 30 degrees, and back", "move")
        by_gyro, by_mocap = await _watch_move(sortie)
        if dot(unit(by_gyro), axis) < _ALIGNED:
            raise Interrupted(f"the gyro did not see you {move}; check SENS_BOARD_ROT in PX4")
        if dot(unit(by_mocap), axis) < _ALIGNED:
            raise Interrupted(
                f"mocap did not see you {move}; check mocap.axes, and run `flight calibrate`"
            )
    sortie.say("the gyro and mocap agree with you on every axis")


async def shadow(sortie: Sortie) -> None:
    """The pilot flies, and the service logs it and says how well it could follow."""
    cockpit = sortie.cockpit
    sortie.carry_on(Phase.PREFLIGHT, Phase.PILOT)
    sortie.say("arm and fly by hand; this ends when you disarm", "waiting")
    await cockpit.until(lambda: cockpit.phase != Phase.PREFLIGHT or sortie.called_off)
    sortie.carry_on(Phase.PILOT, Phase.FAILSAFE)
    sortie.say("the pilot is flying", "shadow")
    sortie.flew = True
    with cockpit.recording() as samples:
        await cockpit.until(lambda: cockpit.phase == Phase.PREFLIGHT or sortie.called_off)
    flown = as_table(samples)
    now, believed = flown["inputs"]["now"], flown["pose_age"] == 0.0
    gap = float(np.diff([now[0], *now[believed], now[-1]]).max())
    refused = int((flown["inputs"]["has_pose"] & ~believed).sum())
    delay = float(flown["mocap_delay"][-1])
    sortie.results |= {"longest_pose_gap": gap, "poses_refused": refused, "mocap_delay": delay}
    sortie.say(f"{refused} poses refused; mocap.delay measures {delay * 1e3:.0f} ms")
    if gap > _MAX_POSE_GAP:
        raise Interrupted("mocap lost the vehicle at times; see where in the log, and add cameras")


async def _watch_move(sortie: Sortie) -> tuple[Vec3, Vec3]:
    """Return the turn that the gyro and mocap each saw, once the vehicle is back."""
    cockpit, by_gyro = sortie.cockpit, np.zeros(3)
    q_BM = quat(filter_parameters(sortie.crew.vehicle).q_BM)
    level = compose(quat(cockpit.sample.inputs.q_WM), inverse(q_BM))

    def integrate(sample: Sample) -> None:
        by_gyro[:] += np.nan_to_num(sample.inputs.gyro) * TICK_PERIOD

    def by_mocap() -> Vec3:
        q_WB = compose(quat(cockpit.sample.inputs.q_WM), inverse(q_BM))
        return to_rotation_vector(compose(inverse(level), q_WB))

    def turned() -> float:
        return max(math.hypot(*by_gyro), math.hypot(*by_mocap()))

    cockpit.listeners.append(integrate)
    try:
        await cockpit.pause(_PATIENCE, lambda: turned() > _ENOUGH or sortie.called_off)
    finally:
        cockpit.listeners.remove(integrate)
    sortie.carry_on(Phase.PREFLIGHT)
    if turned() <= _ENOUGH:
        raise Interrupted("the vehicle was not moved; run it again")
    seen = vec(by_gyro), by_mocap()
    await cockpit.pause(_PATIENCE, lambda: math.hypot(*by_mocap()) < _BACK or sortie.called_off)
    return seen
