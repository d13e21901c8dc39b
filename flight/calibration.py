"""`flight calibrate`. It imports what it needs when it runs."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from common import pacing
from common.cli import JsonOption, print_json, progress, say
from common.errors import InputError

if TYPE_CHECKING:
    from estimation.mocap import MocapReader
    from flight.px4.link import Px4Link

_PATIENCE = 5.0  # s for both streams to begin
_STREAMS_SETTLE = 2.0  # s in which PX4 takes up the IMU rate that the link asks for

Rows = list[list[float]]


def calibrate(
    config: Path,
    /,
    *,
    seconds: Annotated[int, Parameter(validator=validators.Number(gte=10, lte=300))] = 30,
    json: JsonOption = False,
) -> None:
    """Find how the mocap body sits on the IMU, as you wave the vehicle about. Stop the service.

    Args:
        config: The service's configuration file. The vehicle file that it names is updated.
        seconds: How long to record.
    """
    import numpy as np

    from common.rewriting import update_settings
    from common.vehicle import REFERENCE_VEHICLE, Vehicle, load_vehicle
    from estimation.alignment import align
    from estimation.mocap import open_mocap
    from flight.px4.link import Px4Link
    from flight.service.config import load_config

    settings = load_config(config)
    if not settings.vehicle or Path(settings.vehicle).resolve() == REFERENCE_VEHICLE.resolve():
        raise InputError(f"{config}: copy {REFERENCE_VEHICLE}, and name the copy as `vehicle`")
    load_vehicle(settings.vehicle)  # so that a mistake in it is found before the waving
    with closing(Px4Link(settings.px4)) as link, closing(open_mocap(settings.mocap)) as mocap:
        imu, poses = _record(link, mocap, seconds)
    found = align(np.array(imu), np.array(poses))
    changes = {
        "mocap.offset": np.round(found.offset, 4).tolist(),
        "mocap.rotation_deg": np.round(found.rotation_deg, 2).tolist(),
        "mocap.delay": round(found.delay, 4),
    }
    update_settings(Path(settings.vehicle), Vehicle, changes)
    for key, value in changes.items():
        say(f"{key} = {value}")
    say(f"The room is {found.tilt_deg:.1f} degrees off level. Wrote {settings.vehicle}")
    if json:
        print_json(changes | {"tilt_deg": found.tilt_deg})


def _record(link: "Px4Link", mocap: "MocapReader", seconds: int) -> tuple[Rows, Rows]:
    """Sample as the service does, so that the delay found is the one that its filter meets."""
    from flight.signals import TICK_PERIOD

    clock, status = pacing.ticks(TICK_PERIOD), link.status
    imu: Rows = []
    poses: Rows = []

    def listen(duration: float) -> None:
        for now in islice(clock, round(duration / TICK_PERIOD)):
            link.poll(now)
            link.flush()
            if status.armed:
                raise InputError("the vehicle is armed; disarm it and take the propellers off")
            if status.imu_heard == now:  # the filter takes a sample as the last tick's mean
                imu.append([now - TICK_PERIOD / 2, *status.accelerometer, *status.gyro])
            if pose := mocap.poll(now):
                poses.append([pose.arrived, *pose.p, *pose.q])

    listen(_STREAMS_SETTLE)
    if not (imu and poses):
        listen(_PATIENCE)
    if not imu:
        raise InputError("PX4 sends no IMU samples; check its power, and [px4]'s port and baud")
    if not poses:
        raise InputError(mocap.problem(next(clock)))
    say("Propellers off: lift the vehicle, and rock and swing it about all three axes.")
    for _ in progress(range(seconds), seconds, "Recording"):
        listen(1.0)
    return imu, poses
