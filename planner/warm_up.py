"""A mission that any vehicle can plan, for loading the kernels before time matters."""

from common.vehicle import Vehicle
from planner.mission import GraspStep, Mission, Object, Room


def warm_up_mission(vehicle: Vehicle) -> Mission:
    width, height = 0.4 * vehicle.gripper.opening, 0.9 * vehicle.gripper.tool
    item = Object("can", (0.0, 0.0, height / 2), (width, width, height), "cylinder")
    return Mission(
        start=(-2.0, 0.3, 1.0),
        goal=(2.0, 0.3, 1.0),
        room=Room(min=(-9.0, -9.0, 0.0), max=(9.0, 9.0, 9.0)),
        objects=(item,),
        steps=(GraspStep("grasp", item.name),),
    )
