"""The PX4 items of `flight check`, each with its remedy."""

import math

from common.rotations import Quat, compose, inverse, quat, to_rotation_vector
from common.vectors import Vec3, norm
from common.vehicle import Vehicle
from flight.check import Check
from flight.px4 import messages, parameters
from flight.px4.link import Snapshot
from flight.px4.parameters import ALSO_SAFE, HOVER_THRUST, PARAMETER_FILE, REQUIRED, Values
from flight.px4.timesync import MAX_ROUND_TRIP

OLDEST_VERSION = (1, 14)
MIN_RATES = {  # Hz
    messages.HIGHRES_IMU: 150,
    messages.ODOMETRY: 4,
    messages.EXTENDED_SYS_STATE: 2,
    messages.SYS_STATUS: 2,
}
MIN_BATTERY = 0.4

_MAX_CORRUPT = 5  # frames a second
_POSITION_TOLERANCE, _ANGLE_TOLERANCE_DEG = 0.1, 5.0
_GAIN_TOLERANCE, _HOVER_TOLERANCE = 0.1, 0.15  # relative, and of full thrust


def check_px4(
    seen: Snapshot, vehicle: Vehicle, p_WB: Vec3 | None, q_WB: Quat | None
) -> list[Check]:
    """`p_WB` and `q_WB` are the pose from motion capture, if there is one."""
    if not seen.status.connected:
        remedy = "check power, wiring, px4.port and px4.baud, and MAV_1_CONFIG in PX4"
        return [Check("PX4 link", False, "no heartbeat", remedy)]
    if not seen.parameters_complete:
        return [Check("PX4 link", False, "still reading parameters", "wait a few seconds")]
    return [
        _version(seen),
        _rates(seen),
        _round_trip(seen),
        _failsafes(seen.parameters),
        _tuning(seen.parameters, vehicle),
        _radio(seen),
        _pose(seen, p_WB, q_WB),
        _battery(seen),
    ]


def _judged(name: str, ok: object, detail: str, remedy: str) -> Check:
    return Check(name, bool(ok), detail, "" if ok else remedy)


def _version(seen: Snapshot) -> Check:
    detail = f"PX4 {'.'.join(map(str, seen.version)) or 'of unknown version'}"
    return _judged("PX4 link", seen.version >= OLDEST_VERSION, detail, "flash PX4 1.14 or newer")


def _rates(seen: Snapshot) -> Check:
    if seen.corrupt > _MAX_CORRUPT:
        detail = f"{seen.corrupt:.0f} corrupt frames a second"
        return Check("PX4 streams", False, detail, "check the cable, its ground and px4.baud")
    rates = {kind: seen.rates.get(kind.name, 0.0) for kind in MIN_RATES}
    slow = [kind for kind, rate in rates.items() if rate < MIN_RATES[kind]]
    detail = ", ".join(
        f"{kind.name} at {rates[kind]:.0f} Hz (needs {MIN_RATES[kind]})"
        for kind in slow or [messages.HIGHRES_IMU]
    )
    remedy = "run the port at 921600 baud, with MAV_1_RATE 0 and MAV_1_FORWARD 0"
    return _judged("PX4 streams", not slow, detail, remedy)


def _round_trip(seen: Snapshot) -> Check:
    detail = "no answer" if math.isnan(seen.round_trip) else f"{seen.round_trip * 1e3:.0f} ms"
    remedy = "connect PX4 by wire, with no router between; on an FTDI adapter set latency_timer 1"
    return _judged("PX4 round trip", seen.round_trip <= MAX_ROUND_TRIP, detail, remedy)


def _failsafes(values: Values) -> Check:
    wrong = []
    for name, wanted in REQUIRED.items():
        value = values.get(name)
        if value is None and name == parameters.STICK_OVERRIDE:
            if values.get(parameters.NEW_STICK_OVERRIDE, 0) <= 0:
                wrong.append(f"neither {name} nor {parameters.NEW_STICK_OVERRIDE} is set")
        elif value is None:
            wrong.append(f"{name} was not reported")
        elif value != wanted and not (name in ALSO_SAFE and ALSO_SAFE[name](value)):
            wrong.append(f"{name} is {value}, not {wanted}")
    remedy = f"load {PARAMETER_FILE} in QGroundControl and reboot PX4"
    return _judged("PX4 parameters", not wrong, "; ".join(wrong) or "as shipped", remedy)


def _tuning(values: Values, vehicle: Vehicle) -> Check:
    """The controller inverts PX4's rate loop, and PX4 lands on its own idea of hover thrust."""
    expected, wrong = parameters.vehicle_parameters(vehicle), []
    for loop in parameters.RATE_LOOPS:
        for name in (f"{loop}_{term}" for term in "PID"):
            gain = values.get(name, math.nan) * values.get(f"{loop}_K", math.nan)
            if not math.isclose(gain, expected[name], rel_tol=_GAIN_TOLERANCE, abs_tol=1e-4):
                wrong.append(f"{name} x K is {gain:.4g}, not {expected[name]:g}")
    hover = values.get(HOVER_THRUST, math.nan)
    if not abs(hover - expected[HOVER_THRUST]) <= _HOVER_TOLERANCE:
        wrong.append(f"{HOVER_THRUST} is {hover:.2f}, not {expected[HOVER_THRUST]:.2f}")
    remedy = "make the vehicle file's [autopilot], mass and max_thrust agree with PX4"
    return _judged("PX4 tuning", not wrong, "; ".join(wrong) or "as in the vehicle file", remedy)


def _radio(seen: Snapshot) -> Check:
    channel = seen.parameters.get(parameters.KILL_SWITCH, 0)
    if not seen.status.rc_live:
        problem = "no RC signal", "switch the transmitter on, and bind and calibrate it"
    elif channel <= 0:
        problem = "no kill switch", f"assign one with {parameters.KILL_SWITCH}, and try it"
    elif seen.status.killed:
        problem = "the kill switch is engaged", "release it"
    else:
        return Check("RC", True, f"live, with a kill switch on channel {channel}")
    return Check("RC", False, *problem)


def _pose(seen: Snapshot, p_WB: Vec3 | None, q_WB: Quat | None) -> Check:
    status = seen.status
    if p_WB is None or q_WB is None:
        return Check("PX4 pose", False, "no mocap pose to compare", "fix motion capture first")
    if seen.now - status.pose_heard > 1.0 or not status.position_valid:
        remedy = "give it 10 s; then check EKF2_EV_CTRL, and reboot PX4 with the vehicle still"
        return Check("PX4 pose", False, "EKF2 is not fusing motion capture", remedy)
    distance = math.dist(status.p_WB, p_WB)
    angle_deg = math.degrees(norm(to_rotation_vector(compose(inverse(q_WB), quat(status.q_WB)))))
    return _judged(
        "PX4 pose",
        distance <= _POSITION_TOLERANCE and angle_deg <= _ANGLE_TOLERANCE_DEG,
        f"{distance:.2f} m and {angle_deg:.1f} degrees from mocap",
        "check mocap.axes and SENS_BOARD_ROT, that nothing else sends PX4 a pose, "
        "and the mocap body with `flight calibrate`",
    )


def _battery(seen: Snapshot) -> Check:
    status = seen.status
    if math.isnan(status.battery):
        return Check("battery", False, "not reported", "set up the power module in PX4")
    detail = f"{status.battery:.0%}, {status.voltage:.1f} V"
    remedy = f"fit one charged to {MIN_BATTERY:.0%} or more"
    return _judged("battery", status.battery >= MIN_BATTERY, detail, remedy)
