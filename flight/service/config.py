"""The service's configuration file. docs/service.md documents each key."""

from pathlib import Path
from typing import Annotated

import msgspec
import tomlkit
from msgspec.structs import replace

from arm.settings import NOMINAL_CALIBRATION, ArmCalibration, ServoSettings, load_calibration
from common.errors import InputError, blaming
from common.settings import Settings, read_settings
from common.vehicle import REFERENCE_VEHICLE, Vehicle, load_vehicle
from estimation.mocap import MocapSettings
from flight.client import DEFAULT_SOCKET
from flight.px4.transport import Px4Settings
from flight.stowage import check_can_land
from flight.tick import BATTERY_RESERVE
from planner.bundle import Method


class ServiceConfig(Settings, frozen=True):
    px4: Px4Settings
    servos: ServoSettings
    mocap: MocapSettings
    vehicle: str = ""
    models: str = ""
    method: Method | None = None
    socket: str = str(DEFAULT_SOCKET)
    logs: str = "/var/lib/osprey/logs"
    log_quota_mb: Annotated[int, msgspec.Meta(ge=1)] = 4000
    retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 2
    battery_reserve: Annotated[float, msgspec.Meta(ge=0.05, le=0.8)] = BATTERY_RESERVE
    realtime: bool = True
    simulated: bool = False
    stepped_clock: str = ""

    def __post_init__(self) -> None:
        if self.stepped_clock and not self.simulated:
            raise InputError("stepped_clock is for the rig alone; remove it")


def load_config(path: Path) -> ServiceConfig:
    """Read the file, and make its paths absolute. They count from its folder."""
    config, folder = read_settings(path, ServiceConfig), path.absolute().parent

    def resolved(name: str) -> str:
        return name and str(folder / name)

    keys = ("vehicle", "models", "socket", "logs", "stepped_clock")
    return replace(
        config,
        servos=replace(config.servos, calibration=resolved(config.servos.calibration)),
        **{key: resolved(getattr(config, key)) for key in keys},
    )


def config_toml(config: ServiceConfig) -> str:
    return tomlkit.dumps(msgspec.to_builtins(config))


def load_hardware(config: ServiceConfig) -> tuple[Vehicle, ArmCalibration]:
    """Return the vehicle and its arm's calibration. Only a simulated one may use the defaults."""
    vehicle = load_vehicle(config.vehicle or None)
    with blaming(config.vehicle):
        check_can_land(vehicle)
    if not config.simulated:
        if vehicle == load_vehicle():
            with blaming(config.vehicle or "vehicle is not set"):
                raise InputError(
                    f"real hardware never flies on the reference values; copy {REFERENCE_VEHICLE}, "
                    "enter your own measurements and name the copy as `vehicle`"
                )
        if not config.servos.calibration:
            raise InputError("servos.calibration is not set; name a file and run `arm calibrate`")
    calibration = config.servos.calibration
    return vehicle, load_calibration(Path(calibration)) if calibration else NOMINAL_CALIBRATION
