"""The spheres that enclose the vehicle and what it carries, for clearance."""

import math
from enum import IntEnum

from arm.gripper import finger_reach, open_angle
from common.kernel import inlined
from common.records import Record
from common.vectors import Stored3, Vec3, add_scaled, norm, vec
from common.vehicle import Vehicle
from planner.mission import Object

LINK_RADIUS = 0.006  # m; of arm links and landing legs, which the vehicle file does not give
FOOT_RADIUS = 0.01  # m; likewise
GATE_CLEARANCE = 0.4  # of the vehicle's clearance; the passage is also centred in the slot
_ROD_ALLOWANCE = 0.2  # of a rod's length; enough throughout both example vehicles' workspaces
_SETTLING = 0.004  # m; how far a held object may seem to sink into its support as it is gripped


class Part(IntEnum):
    BODY = 0
    FOOT = 1
    ARM = 2
    FINGER = 3
    CARRIED_OBJECT = 4


class Sphere(Record):
    part: int
    offset: Stored3  # in the body frame, with the platform at the delta's origin
    follows_arm: float  # 1 if it moves with the platform, else 0
    keep_out: float  # the least distance from its centre to a solid
    # Fingers and object have to come close to what the object stands on.
    keep_out_of_support: float
    keep_out_of_gate: float


class Hull(Record):
    """A cylinder round the frame and upper arms, as the body's sphere is too tall for a gate."""

    radius: float
    top: float  # above the body origin
    bottom: float  # below it
    clearance: float


def build_hull(vehicle: Vehicle) -> Hull:
    body, arm = vehicle.body, vehicle.arm
    return Hull.new(
        radius=max(body.radius, arm.base_radius + arm.upper_arm + LINK_RADIUS),
        top=body.half_height,
        bottom=max(body.half_height, arm.mount + arm.upper_arm + LINK_RADIUS),
        clearance=GATE_CLEARANCE * vehicle.limits.clearance,
    )


@inlined
def sphere_offset(sphere: Sphere, e: Vec3) -> Vec3:
    return add_scaled(vec(sphere.offset), sphere.follows_arm, e)


def vehicle_spheres(vehicle: Vehicle) -> list[Sphere]:
    body, arm, gripper = vehicle.body, vehicle.arm, vehicle.gripper
    clearance = vehicle.limits.clearance

    def sphere(part: Part, offset: Vec3, radius: float) -> Sphere:
        follows_arm = part in (Part.ARM, Part.FINGER)
        return Sphere.new(
            part=part,
            offset=offset,
            follows_arm=follows_arm,
            keep_out=radius + clearance,
            keep_out_of_support=radius + (0.0 if follows_arm else clearance),
            keep_out_of_gate=radius + GATE_CLEARANCE * clearance,
        )

    elbow_reach = math.hypot(arm.base_radius, arm.mount) + arm.upper_arm + LINK_RADIUS
    hull = max(math.hypot(body.radius, body.half_height), elbow_reach)
    spheres = [sphere(Part.BODY, (0.0, 0.0, 0.0), hull)]

    # Each leg runs straight up from its foot; one sphere covers what sticks out of the hull.
    inside = math.sqrt(max((hull - LINK_RADIUS) ** 2 - body.foot[0] ** 2 - body.foot[1] ** 2, 0.0))
    half = max(-body.foot[2] - inside, 2 * FOOT_RADIUS) / 2
    spheres += [
        sphere(Part.FOOT, (x, y, z + half), half + LINK_RADIUS / 2) for x, y, z in body.feet
    ]

    # One sphere holds the platform and what the hull leaves of the rods.
    rise = arm.rod / 3
    palm = max(arm.platform_radius, gripper.hinge_radius) + gripper.finger_width / 2
    radius = math.hypot(rise, palm) + _ROD_ALLOWANCE * arm.rod
    spheres.append(sphere(Part.ARM, (0.0, 0.0, rise - arm.mount), radius))

    # Another holds the fingers at every angle. A support lies below them, so toward that it reaches
    # no lower than they do, and a small sphere at each tip allows for leaning.
    reach, thickness = finger_reach(gripper), gripper.finger_width / 2
    tip = gripper.hinge_radius + reach * math.sin(open_angle(gripper))
    depth = 0.75 * reach
    to_tip = math.hypot(max(tip, gripper.hinge_radius), reach - depth)
    radius = max(to_tip, math.hypot(gripper.hinge_radius, depth)) + thickness
    spheres.append(sphere(Part.FINGER, (0.0, 0.0, -arm.mount - depth), radius))
    spheres[-1].keep_out_of_support = reach - depth + thickness
    spheres[-1].keep_out_of_gate = reach - depth + thickness + GATE_CLEARANCE * clearance
    for bearing in map(math.radians, gripper.finger_deg):
        # As wide as when open and as low as when hanging, so that the grip needs no special case.
        offset = (tip * math.cos(bearing), tip * math.sin(bearing), -arm.mount - reach)
        spheres.append(sphere(Part.FINGER, offset, thickness))
    return spheres


def carried_sphere(vehicle: Vehicle, item: Object, below_tool: float) -> Sphere:
    height = item.size[2]
    radius = height / 2 if item.shape == "sphere" else norm((item.width, height, 0.0)) / 2
    return Sphere.new(
        part=Part.CARRIED_OBJECT.value,
        offset=(0.0, 0.0, -vehicle.tool_drop - below_tool),
        follows_arm=1.0,
        keep_out=radius + vehicle.limits.clearance,
        keep_out_of_support=height / 2 - _SETTLING,
        keep_out_of_gate=radius + GATE_CLEARANCE * vehicle.limits.clearance,
    )
