"""The vehicle and scene as rigid links, in terms that no physics engine owns."""

import math
from typing import Literal, NamedTuple

from arm.gripper import closed_angle, finger_reach, open_angle
from common.rotations import IDENTITY, Quat, about_z, compose, from_rotation_vector
from common.vectors import ZERO, Vec3, add, scale, sub
from common.vehicle import QUADRANTS, Servo, Vehicle
from planner.envelope import FOOT_RADIUS, LINK_RADIUS
from planner.mission import Mission, Object, Obstacle
from planner.steps import GateStep, ThrowStep
from sim.draws import Draws
from sim.supports import supports
from sim.tasks.gate import wall_boxes
from sim.tasks.throw import bin_boxes
from sim.watching import handled_objects

Material = Literal["frame", "rotor", "arm", "finger", "object", "obstacle", "wall"]

COLOURS = {
    "frame": (0.25, 0.29, 0.35, 1.0),
    "rotor": (0.55, 0.75, 0.95, 1.0),
    "arm": (0.72, 0.74, 0.78, 1.0),
    "finger": (0.98, 0.62, 0.1, 1.0),
    "object": (0.85, 0.16, 0.2, 1.0),
    "obstacle": (0.7, 0.58, 0.43, 1.0),
    "wall": (0.6, 0.66, 0.74, 0.25),
}
ROD_COLOUR, ROD_RADIUS = (0.15, 0.15, 0.17, 1.0), 0.004  # as drawn; rods touch nothing
FLOOR_COLOUR = (0.86, 0.88, 0.9, 1.0)
FRICTION = 1.0  # of every pair without a finger
SPINNING_FRICTION, ROLLING_FRICTION = 0.005, 0.0005  # m; on the floor and on obstacles alone

_STOP_MARGIN = 0.02  # rad
_CART_MASS = 1e4  # kg; nothing slows it
_PLATFORM_HALF_HEIGHT = 0.004


class Shape(NamedTuple):
    form: Literal["box", "cylinder", "sphere", "capsule"]
    half_size: Vec3  # a capsule's radius is the first
    material: Material
    position: Vec3 = ZERO  # for a capsule, the centre of one end
    end: Vec3 = ZERO  # and of its other


class Hinge(NamedTuple):
    """Turns about the link's y axis, in the sense of `sign`."""

    sign: float
    low: float
    high: float
    servo: Servo

    @property
    def stops(self) -> tuple[float, float]:
        """They lie just outside the travel, so that resting at its end needs no constraint."""
        return self.low - _STOP_MARGIN, self.high + _STOP_MARGIN


class Link(NamedTuple):
    name: str
    parent: str | None
    position: Vec3
    orientation: Quat
    joint: Hinge | Literal["free", "slides", "glides", "fixed"]
    shapes: tuple[Shape, ...]
    mass: float = 0.0  # spread evenly over the shapes, unless `inertia` is given
    inertia: Vec3 | None = None
    center_of_mass: Vec3 = ZERO
    velocity: Vec3 = ZERO  # it is at `position` as the trajectory begins


class Rod(NamedTuple):
    """Keeps a point of an upper arm at a fixed distance from a point of the platform."""

    upper_arm: str
    elbow: Vec3
    wrist: Vec3
    length: float


class Layout(NamedTuple):
    """All that an engine needs to build one episode's world."""

    vehicle: list[Link]
    scenery: list[Link]
    rods: list[Rod]
    finger_friction: float
    handled: list[str]  # the links that the vehicle may touch, in the order of `Plant.objects`
    supports: list[str]  # those that its fingers may brush

    @property
    def links(self) -> list[Link]:
        return self.vehicle + self.scenery


def lay_out(mission: Mission, vehicle: Vehicle, draws: Draws) -> Layout:
    indices, beneath = handled_objects(mission), supports(mission)
    handled = [f"object{index}" for index in indices]
    brushed = [*(beneath[index] for index in indices), *beneath[len(mission.objects) :]]
    return Layout(
        vehicle_links(vehicle, draws),
        _scene_links(mission, draws, beneath),
        rods(vehicle),
        draws.finger_friction,
        handled,
        [link for link in dict.fromkeys(brushed) if link not in handled],
    )


def vehicle_links(vehicle: Vehicle, draws: Draws) -> list[Link]:
    """Return the frame, three upper arms, the platform and three fingers, parents first."""
    arm, gripper = vehicle.arm, vehicle.gripper
    links = [_frame(vehicle, draws)]
    joint = Hinge(
        1.0, math.radians(arm.joint_range_deg[0]), math.radians(arm.joint_range_deg[1]), arm.servo
    )
    shape = _capsule(LINK_RADIUS, "arm", ZERO, (arm.upper_arm, 0.0, 0.0))
    for leg, bearing in enumerate(map(math.radians, arm.leg_deg)):
        shoulder = _radial(arm.base_radius, bearing, -arm.mount)
        links.append(
            Link(
                f"leg{leg}",
                "frame",
                shoulder,
                about_z(bearing),
                joint,
                (shape,),
                arm.upper_arm_mass,
            )
        )
    palm = max(arm.platform_radius, gripper.hinge_radius)
    shape = Shape("cylinder", (palm, palm, _PLATFORM_HALF_HEIGHT), "arm", draws.tool_error)
    mass = gripper.mass - 3 * gripper.finger_mass
    links.append(
        Link("platform", "frame", (0.0, 0.0, -arm.mount), IDENTITY, "slides", (shape,), mass)
    )
    joint = Hinge(-1.0, closed_angle(gripper), open_angle(gripper), gripper.servo)
    shape = _capsule(gripper.finger_width / 2, "finger", ZERO, (0.0, 0.0, -finger_reach(gripper)))
    for finger, bearing in enumerate(map(math.radians, gripper.finger_deg)):
        hinge = add(_radial(gripper.hinge_radius, bearing, 0.0), draws.tool_error)
        links.append(
            Link(
                f"finger{finger}",
                "platform",
                hinge,
                about_z(bearing),
                joint,
                (shape,),
                gripper.finger_mass,
            )
        )
    return links


def rods(vehicle: Vehicle) -> list[Rod]:
    arm = vehicle.arm
    return [
        Rod(
            f"leg{leg}",
            (arm.upper_arm, 0.0, 0.0),
            _radial(arm.platform_radius, bearing, 0.0),
            arm.rod,
        )
        for leg, bearing in enumerate(map(math.radians, arm.leg_deg))
    ]


def _scene_links(mission: Mission, draws: Draws, beneath: list[str]) -> list[Link]:
    """Return obstacles, objects, then bins and walls. Names are numbered, never a user's."""
    links = [
        Link(f"obstacle{i}", None, solid.center, _yawed(solid), "fixed", _shapes(solid, "obstacle"))
        for i, solid in enumerate(mission.obstacles)
    ]
    for i, item in enumerate(mission.objects):
        center, shapes = add(item.center, draws.object_shifts[i]), _shapes(item, "object")
        link = Link(
            f"object{i}", None, center, _yawed(item), "free", shapes, draws.object_masses[i]
        )
        links.append(link._replace(velocity=item.velocity))
        if any(item.velocity) and beneath[i].startswith("obstacle"):
            cart = int(beneath[i].removeprefix("obstacle"))
            links[cart] = links[cart]._replace(
                joint="glides", mass=_CART_MASS, velocity=item.velocity
            )
    built: list[object] = []
    for step in (*mission.steps, *mission.walls):
        name = f"obstacle{len(mission.obstacles) + len(built)}"
        if isinstance(step, ThrowStep) and (step.into, step.opening) not in built:
            built.append((step.into, step.opening))
            boxes = tuple(Shape("box", half, "obstacle", at) for at, half in bin_boxes(step))
            links.append(Link(name, None, step.into, IDENTITY, "fixed", boxes))
        elif isinstance(step, GateStep):
            built.append(step)
            reach = math.dist(mission.room.min, mission.room.max)
            boxes = tuple(Shape("box", half, "wall", at) for at, half in wall_boxes(step, reach))
            roll = from_rotation_vector((math.radians(step.roll_deg), 0.0, 0.0))
            links.append(Link(name, None, step.center, compose(_yawed(step), roll), "fixed", boxes))
    return links


def _frame(vehicle: Vehicle, draws: Draws) -> Link:
    body, arm, gripper = vehicle.body, vehicle.arm, vehicle.gripper
    shapes = [Shape("cylinder", (body.radius, body.radius, body.half_height), "frame")]
    for x, y, z in body.feet:
        shapes.append(_capsule(LINK_RADIUS, "arm", (x, y, 0.0), (x, y, z + FOOT_RADIUS)))
        shapes.append(Shape("sphere", (FOOT_RADIUS,) * 3, "arm", (x, y, z + FOOT_RADIUS)))
    x, y = vehicle.rotors.position
    blade = min(x, y, body.radius - math.hypot(x, y))
    for sign_x, sign_y in QUADRANTS if blade > 0 else ():
        hub = (sign_x * x, sign_y * y, body.half_height)
        shapes.append(Shape("cylinder", (blade, blade, 0.002), "rotor", hub))
    # The vehicle file's mass and inertia include the arm, which has links of its own here.
    total = draws.mass_scale * body.mass
    mass = total - gripper.mass - 3 * arm.upper_arm_mass
    spread = 3 * arm.upper_arm_mass * (arm.base_radius + arm.upper_arm / 2) ** 2
    hanging = gripper.mass * (arm.mount - arm.rest[2]) ** 2 + spread / 2
    roll, pitch, yaw = sub(body.inertia, (hanging, hanging, spread))
    roll, pitch = max(roll, body.inertia[0] / 2), max(pitch, body.inertia[1] / 2)
    inertia = (roll, pitch, min(max(yaw, body.inertia[2] / 2), 0.999 * (roll + pitch)))
    offset = scale(total / mass, draws.center_of_mass)
    return Link("frame", None, ZERO, IDENTITY, "free", tuple(shapes), mass, inertia, offset)


def _capsule(radius: float, material: Material, begin: Vec3, end: Vec3) -> Shape:
    return Shape("capsule", (radius, radius, radius), material, begin, end)


def _radial(radius: float, bearing: float, z: float) -> Vec3:
    return radius * math.cos(bearing), radius * math.sin(bearing), z


def _yawed(solid: Obstacle | Object | GateStep) -> Quat:
    return about_z(math.radians(solid.yaw_deg))


def _shapes(solid: Obstacle | Object, material: Material) -> tuple[Shape, ...]:
    return (Shape(solid.shape, scale(0.5, solid.size), material),)
