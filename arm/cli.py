"""The `arm` command."""

import math
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cyclopts import Parameter, validators

from arm import scan as scanning
from arm.bench import Bench, Setup, Stopped, joints_for
from arm.grip import Grip
from arm.gripper import closed_angle, open_angle
from arm.hand_calibration import calibrate_by_hand
from arm.mocap_calibration import WORST_FIT, fit_geometry, survey
from arm.settings import ArmCalibration, load_calibration, write_calibration
from common.cli import FAILED, JsonOption, new_app, print_json, run, say
from common.errors import InputError
from common.rewriting import update_settings
from common.vectors import Vec3
from common.vehicle import REFERENCE_VEHICLE, Vehicle
from estimation.mocap import open_mocap

app = new_app("arm", "Find, calibrate and move the arm's servos, with the service stopped.")

Config = Annotated[Path, Parameter(help="The service's configuration file.")]
Id = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=252))]


@app.command
def scan(port: str, /, *, json: JsonOption = False) -> int:
    """List the servos on a bus, at every baud rate. Nothing moves.

    Args:
        port: The serial adapter, such as /dev/ttyUSB0.
    """
    found = scanning.scan(port)
    if json:
        print_json({"servos": [servo._asdict() for servo in found]})
    elif found:
        print(*found, sep="\n")
    if not found:
        say("No servo answers. Check their power, and that no two share an ID.")
    return 0 if found and not any(servo.fault for servo in found) else FAILED


@app.command
def assign(port: str, old: Id, new: Id, /) -> int:
    """Give a servo another ID, and 1 Mbaud. New ones all have ID 1: plug in one at a time.

    Args:
        port: The serial adapter.
        old: The ID that it has.
        new: The ID that it is to have.
    """
    # The slowest first: a new servo is at 57600 baud, and may share its ID with an assigned one.
    found = scanning.scan(port)
    if (servo := next((servo for servo in found if servo.id == old), None)) is None:
        raise InputError(f"no servo has ID {old}; `arm scan` lists them")
    scanning.assign(port, servo, new, 1_000_000, [other for other in found if other != servo])
    now = [servo for servo in scanning.scan(port, [1_000_000]) if servo.id == new]
    say(str(now[0]) if now else "The servo did not take its new settings; look with `arm scan`.")
    return 0 if now else FAILED


@app.command
def calibrate(config: Config, /, *, tool: str | None = None, json: JsonOption = False) -> int:
    """Find the servos' zeros and directions by hand, or fit the arm to motion capture.

    Args:
        tool: A rigid body, held in the gripper, whose origin is the tool point. With it, the
            arm moves by itself, and the vehicle file is updated too.
    """
    setup = Setup(config)
    if tool is not None and setup.mocap is None:
        raise InputError(f"{config}: --tool needs a [mocap] table; add it")
    if tool is not None and setup.vehicle_path.resolve() == REFERENCE_VEHICLE.resolve():
        raise InputError(f"{config}: vehicle is the reference file; name your own copy of it")
    if not setup.calibration_path.parent.is_dir():
        raise InputError(f"{setup.calibration_path.parent}: no such folder; make it")
    if tool is None or not setup.calibration_path.exists():
        calibration = calibrate_by_hand(setup.servos, setup.vehicle, _ask)
        write_calibration(setup.calibration_path, calibration)
        say(f"Wrote {setup.calibration_path}")
    calibration = load_calibration(setup.calibration_path)
    result = msgspec.to_builtins(calibration) if tool is None else _fit(setup, calibration, tool)
    if json:
        print_json(result)
    return 0


@app.command
def move(
    config: Config,
    /,
    *,
    to: Vec3 | None = None,
    pose: Literal["rest", "stow"] | None = None,
    grip: Literal["open", "close"] | None = None,
    json: JsonOption = False,
) -> None:
    """Move the arm slowly, then the fingers, and say where they are. The servos stay on.

    Args:
        to: The platform's x, y and z in metres, from the centre of the servo shafts.
        pose: A named place, instead.
        grip: What the fingers are to do.
    """
    if to and pose:
        raise InputError("--to and --pose both name a place; give one")
    setup = Setup(config)
    arm, gripper = setup.vehicle.arm, setup.vehicle.gripper
    place = {"rest": arm.rest, "stow": (0.0, 0.0, arm.stow_height), None: to}[pose]
    joints = joints_for(setup.vehicle, place) if place else None
    finger = {"open": open_angle(gripper), "close": closed_angle(gripper), None: None}[grip]
    with Bench(setup, load_calibration(setup.calibration_path)) as bench:
        bench.move(joints, finger)
    state = {
        "platform": [round(float(x), 4) for x in bench.platform],
        "joints_deg": [round(math.degrees(angle), 1) for angle in bench.status.joints],
        "finger_deg": round(math.degrees(bench.status.finger), 1),
        "grip": Grip(bench.status.grip).name.lower(),
    }
    if json:
        print_json(state)
    else:
        print(*(f"{key}: {value}" for key, value in state.items()), sep="\n")


def _fit(setup: Setup, calibration: ArmCalibration, tool: str) -> dict[str, object]:
    assert setup.mocap
    gripper = setup.vehicle.gripper
    _ask("Put the vehicle on a stand, propellers off, with room for the arm's whole reach.")
    with Bench(setup, calibration) as bench:
        bench.move(finger=open_angle(gripper))
    _ask(f"Hold {tool!r} between the fingers: they will close on it, and the arm will move.")
    with Bench(setup, calibration) as bench, closing(open_mocap(setup.mocap)) as mocap:
        bench.move(finger=closed_angle(gripper))
        joints, p_BT = survey(bench, mocap, setup.vehicle, (setup.mocap.vehicle, tool))
    fit = fit_geometry(setup.vehicle, calibration, joints, p_BT)
    if not fit.error_after <= WORST_FIT:
        raise Stopped(
            f"the best fit still misses by {1e3 * fit.error_after:.1f} mm, so nothing was changed; "
            "check that the markers did not slip, the order of servos.ids, and `flight calibrate`"
        )
    update_settings(setup.vehicle_path, Vehicle, fit.changes)
    write_calibration(setup.calibration_path, fit.calibration)
    for key, value in fit.changes.items():
        say(f"{key} = {value}")
    say(f"Tool error: {1e3 * fit.error_before:.1f} mm rms before, {1e3 * fit.error_after:.1f} now")
    say(f"Wrote {setup.vehicle_path} and {setup.calibration_path}")
    return fit._asdict() | {"calibration": msgspec.to_builtins(fit.calibration)}


def _ask(instruction: str) -> None:
    say(f"{instruction} Then press Enter.")
    try:
        input()
    except EOFError:
        raise InputError("calibration needs your answers; run it in a terminal") from None


def main(arguments: list[str] | None = None) -> int:
    try:
        return run(app, arguments)
    except Stopped as reason:
        say(f"stopped: {reason}")
        return FAILED
