"""What a vehicle needs to stand on the floor, which one that only `sim fly` flies never does."""

from arm.kinematics import build_delta, workspace_excess
from common.errors import InputError
from common.vehicle import Vehicle
from flight.tick import stowed


def check_can_land(vehicle: Vehicle) -> None:
    arm, feet = vehicle.arm, vehicle.body.foot[2]
    if workspace_excess(build_delta(arm), stowed(vehicle))[0] > 0.0:
        raise InputError(
            f"arm.stow_height is {arm.stow_height:g}, which the joints cannot reach; "
            "lower it, or check the arm's lengths and arm.joint_range_deg"
        )
    if (tips := arm.stow_height - arm.mount - vehicle.gripper.finger_length) < feet:
        raise InputError(
            f"with the arm stowed, the fingers reach {feet - tips:.3f} m below body.foot, "
            "so it would land on them; fit longer legs, or raise arm.stow_height"
        )
