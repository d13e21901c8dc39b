"""Writes the links of `geometry` as a MuJoCo model."""

from collections.abc import Iterable

from sim.geometry import (
    COLOURS,
    FLOOR_COLOUR,
    FRICTION,
    ROD_COLOUR,
    ROD_RADIUS,
    ROLLING_FRICTION,
    SPINNING_FRICTION,
    Hinge,
    Layout,
    Link,
    Shape,
)
from sim.plant import STEP

# `sensordata` counts all the vehicle's contacts; then for each handled object the vehicle's and
# each finger's; then for each support and finger the contacts, followed by their net force.
SENSORS_PER_OBJECT = SENSORS_PER_BRUSH = 4

_STIFF = f'solref="{2.4 * STEP} 1" solimp="0.95 0.99 0.001"'  # softer, and objects creep out
# The vehicle does not collide with itself. The pair's friction is that of the higher priority.
_VEHICLE = 'contype="1" conaffinity="0"'
_FRICTIONS = f"{FRICTION} {SPINNING_FRICTION} {ROLLING_FRICTION}"
_SCENERY = f'contype="0" conaffinity="3" condim="6" friction="{_FRICTIONS}" priority="1"'


def build_mjcf(layout: Layout) -> str:
    links, rods, finger_friction = layout.links, layout.rods, layout.finger_friction
    hinges = [(link.name, link.joint.servo) for link in links if isinstance(link.joint, Hinge)]
    actuators = "".join(
        f'<position joint="{name}" kp="{servo.stiffness}" '
        f'forcerange="{-servo.stall_torque} {servo.stall_torque}"/>'
        for name, servo in hinges
    )
    tendons = "".join(
        f'<spatial name="rod{i}" width="{ROD_RADIUS}" rgba="{_numbers(ROD_COLOUR)}">'
        f'<site site="elbow{i}"/><site site="wrist{i}"/></spatial>'
        for i in range(len(rods))
    )
    closures = "".join(f'<tendon tendon1="rod{i}" {_STIFF}/>' for i in range(len(rods)))
    sites = dict.fromkeys((link.name for link in links), "")
    for i, rod in enumerate(rods):
        sites[rod.upper_arm] += f'<site name="elbow{i}" pos="{_numbers(rod.elbow)}"/>'
        sites["platform"] += f'<site name="wrist{i}" pos="{_numbers(rod.wrist)}"/>'
    children: dict[str | None, list[Link]] = {}
    for link in links:
        children.setdefault(link.parent, []).append(link)

    def bodies(parent: str | None) -> str:
        return "".join(
            f'<body name="{link.name}" pos="{_numbers(link.position)}" '
            f'quat="{_numbers(link.orientation)}">'
            f"{_joint(link)}{_solid(link)}{sites[link.name]}{bodies(link.name)}</body>"
            for link in children.get(parent, ())
        )

    return f"""<mujoco model="osprey">
<compiler angle="radian" balanceinertia="true"/>
<size memory="{1 + len(links) // 16}M"/>
<option timestep="{STEP}" cone="elliptic" impratio="10" tolerance="1e-6"/>
<visual><headlight ambient="0.45 0.45 0.45"/><global offwidth="1280" offheight="720"/></visual>
<default>
  <geom {_STIFF} friction="{FRICTION}"/><site size="0.005"/>
  <default class="frame"><geom {_VEHICLE}/></default>
  <default class="arm"><geom {_VEHICLE}/></default>
  <default class="rotor"><geom contype="0" conaffinity="0"/></default>
  <default class="finger"><geom {_VEHICLE} priority="2" friction="{finger_friction}"/></default>
  <default class="object"><geom contype="2" conaffinity="3"/></default>
  <default class="obstacle"><geom {_SCENERY}/></default>
  <default class="wall"><geom {_SCENERY}/></default>
</default>
<worldbody>
  <light directional="true" pos="0 0 8" dir="0.2 0.3 -1" diffuse="0.5 0.5 0.5"/>
  <geom class="obstacle" type="plane" size="0 0 1" rgba="{_numbers(FLOOR_COLOUR)}"/>
  {bodies(None)}
</worldbody>
<tendon>{tendons}</tendon>
<equality>{closures}</equality>
<actuator>{actuators}</actuator>
<sensor>{_sensors(layout.handled, layout.supports)}</sensor>
</mujoco>"""


def _sensors(handled: list[str], supports: list[str]) -> str:
    sensors = ['<contact subtree1="frame"/>']
    for link in handled:
        sensors.append(f'<contact subtree1="frame" body2="{link}"/>')
        sensors += [f'<contact body1="finger{i}" body2="{link}"/>' for i in range(3)]
    force = 'data="found force" reduce="netforce"'
    sensors += [
        f'<contact body1="finger{i}" body2="{link}" {force}/>'
        for link in supports
        for i in range(3)
    ]
    return "".join(sensors)


def _joint(link: Link) -> str:
    if isinstance(link.joint, Hinge):
        sign, servo, (low, high) = link.joint.sign, link.joint.servo, link.joint.stops
        return (
            f'<joint name="{link.name}" axis="0 {sign} 0" range="{low} {high}" '
            f'damping="{servo.damping}" armature="{servo.inertia}"/>'
        )
    x, y, z = (f'<joint type="slide" axis="{axis}"/>' for axis in ("1 0 0", "0 1 0", "0 0 1"))
    return {"free": "<freejoint/>", "slides": x + y + z, "glides": x + y, "fixed": ""}[link.joint]


def _solid(link: Link) -> str:
    if link.inertia is None:
        return "".join(_geom(shape, link.mass / len(link.shapes)) for shape in link.shapes)
    inertial = (
        f'<inertial pos="{_numbers(link.center_of_mass)}" mass="{link.mass}" '
        f'diaginertia="{_numbers(link.inertia)}"/>'
    )
    return inertial + "".join(_geom(shape, 0.0) for shape in link.shapes)


def _geom(shape: Shape, mass: float) -> str:
    x, y, z = shape.half_size
    size = {"box": (x, y, z), "cylinder": (x, z), "sphere": (x,), "capsule": (x,)}[shape.form]
    place = f'pos="{_numbers(shape.position)}"'
    if shape.form == "capsule":
        place = f'fromto="{_numbers(shape.position + shape.end)}"'
    return (
        f'<geom class="{shape.material}" type="{shape.form}" size="{_numbers(size)}" {place} '
        f'mass="{mass}" rgba="{_numbers(COLOURS[shape.material])}"/>'
    )


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{value:.10g}" for value in values)
