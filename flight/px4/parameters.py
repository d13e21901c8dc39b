"""PX4's parameters: the shipped file, those that follow from the vehicle, and their encoding."""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common.vectors import GRAVITY
from common.vehicle import Vehicle
from flight.px4.messages import mavlink

PARAMETER_FILE = Path(__file__).with_name("osprey.params")
KILL_SWITCH = "RC_MAP_KILL_SW"
STICK_OVERRIDE, NEW_STICK_OVERRIDE = "COM_RC_OVERRIDE", "MAN_OVERRIDE_SPD"  # the second from 1.18
OFFBOARD_BIT = 2  # of COM_RC_OVERRIDE
HOVER_THRUST = "MPC_THR_HOVER"
RATE_LOOPS = ("MC_ROLLRATE", "MC_PITCHRATE", "MC_YAWRATE")

Values = dict[str, float]  # an int stands for PX4's INT32


def _read_file(path: Path) -> Values:
    lines = path.read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t")[2:] for line in lines if not line.startswith("#")]
    return {
        name: int(value) if int(kind) == mavlink.MAV_PARAM_TYPE_INT32 else float(value)
        for name, value, kind in rows
    }


# The port's own settings are left out: any port will do whose measured rates are good.
REQUIRED = {
    name: value
    for name, value in _read_file(PARAMETER_FILE).items()
    if not name.startswith(("MAV_1_", "SER_"))
}
# Where the file's value is not the only safe one.
ALSO_SAFE: dict[str, Callable[[float], bool]] = {
    "COM_DISARM_LAND": lambda seconds: 0 < seconds <= 5,
    "COM_OF_LOSS_T": lambda seconds: 0.1 <= seconds <= 0.3,
    "EKF2_EVA_NOISE": lambda radians: 0 < radians <= 0.1,
    "EKF2_EVP_NOISE": lambda metres: 0 < metres <= 0.1,
    "MPC_ACC_HOR": lambda acceleration: 3 <= acceleration <= 10,
    "MPC_JERK_AUTO": lambda jerk: 4 <= jerk <= 80,
    "IMU_INTEG_RATE": lambda hertz: 200 <= hertz <= 1000,
}
WATCHED = (
    *REQUIRED,
    *(f"{loop}_{term}" for loop in RATE_LOOPS for term in "KPID"),
    KILL_SWITCH,
    NEW_STICK_OVERRIDE,
    HOVER_THRUST,
    "THR_MDL_FAC",
    "MC_BAT_SCALE_EN",
    "IMU_GYRO_CUTOFF",
)


def vehicle_parameters(vehicle: Vehicle) -> Values:
    """Return the parameters of a PX4 that is tuned as the vehicle file says."""
    gains = vehicle.autopilot
    values = {HOVER_THRUST: vehicle.body.mass * GRAVITY / (4 * vehicle.rotors.max_thrust)}
    for axis, loop in enumerate(RATE_LOOPS):
        terms = 1.0, gains.rate_p[axis], gains.rate_i[axis], gains.rate_d[axis]
        values |= {f"{loop}_{term}": float(gain) for term, gain in zip("KPID", terms, strict=True)}
    return values


def encode(name: str, value: float) -> dict[str, Any]:
    """Return the fields of PARAM_SET or PARAM_VALUE. An int travels as its bytes, not its value."""
    kind = mavlink.MAV_PARAM_TYPE_REAL32
    if isinstance(value, int):
        kind, (value,) = mavlink.MAV_PARAM_TYPE_INT32, struct.unpack("<f", struct.pack("<i", value))
    return {"param_id": name.encode(), "param_value": value, "param_type": kind}


def decode(message: Any) -> float:
    if message.param_type == mavlink.MAV_PARAM_TYPE_INT32:
        return struct.unpack("<i", struct.pack("<f", message.param_value))[0]
    return float(f"{message.param_value:.7g}")  # 0.3, and not the float32 nearest to it
