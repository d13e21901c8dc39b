import math

import numpy as np
import pytest

from arm.kinematics import build_delta
from planner import terms
from planner.clearance import spare_room
from planner.envelope import Part, Sphere, build_hull
from planner.mission import Object
from planner.motion import Motion, pose_of
from planner.solids import build_solids, distance
from planner.steps import GateStep
from tests.planner import oracle
from tests.planner.differences import central_differences

SHAPES = {"box": (0.5, 0.8, 0.6), "cylinder": (0.7, 0.7, 0.6), "sphere": (0.8, 0.8, 0.8)}


def thing(shape):
    return Object(name="", shape=shape, center=(0.1, 0.0, 0.2), size=SHAPES[shape], yaw_deg=25)


def assert_exact_on_both_sides(term):
    rng, sides = np.random.default_rng(0), set()
    for _ in range(40):
        motion = rng.normal(size=(6, 3)) * [[0.4], [2], [4], [15], [0.05], [0.2]]
        motion[4, 2] -= 0.15
        excess, slope = term(Motion(*motion))
        numeric = central_differences(lambda m: term(Motion(*m.reshape(6, 3)))[0], motion.ravel())
        assert np.ravel(slope) == pytest.approx(numeric, rel=1e-5, abs=1e-7)
        sides.add(excess > 0)
    assert sides == {False, True}


@pytest.mark.parametrize(
    ("term", "limits"),
    [
        (terms.overspeed, [3.0]),
        (terms.arm_overspeed, [0.3]),
        (terms.tilting_too_fast, [1.5]),
        (terms.thrust_out_of_range, [1.0, 12.0]),
        (terms.thrust_out_of_range, [9.0, 40.0]),
    ],
)
def test_limit_slopes_match_finite_differences(term, limits):
    assert_exact_on_both_sides(lambda motion: term(motion, *limits))


def test_the_workspace_slope_matches_finite_differences(vehicle):
    delta = build_delta(vehicle.arm)
    assert_exact_on_both_sides(lambda motion: terms.outside_workspace(motion, delta, 0.005))


@pytest.mark.parametrize("follows_arm", [0.0, 1.0])
@pytest.mark.parametrize("shape", ["room", "gate", *SHAPES])
def test_intrusion_slopes_match_finite_differences(mission, vehicle, shape, follows_arm):
    things = {"room": [], "gate": [GateStep((0.0, 0.1, 0.0), (0.6, 0.4), 25, 35)]}
    solid = build_solids(mission.room, things[shape] if shape in things else [thing(shape)])[-1]
    sphere = Sphere.new(
        part=Part.FINGER if follows_arm else Part.BODY,
        offset=(0.1, -0.05, -0.1),
        follows_arm=follows_arm,
        keep_out=0.1,
        keep_out_of_gate=0.1,
    )

    def term(motion):
        pose = pose_of(motion, math.cos(0.7), math.sin(0.7))
        room, slope, _ = spare_room(pose, motion.e, sphere, build_hull(vehicle), solid, 0, 0.08)
        return 0.03 - room, -np.array(slope)

    assert_exact_on_both_sides(term)


def test_each_excess_is_zero_at_its_limit():
    motion = Motion(v=(3, 0, 4), a=(0, 0, 2.19), j=(18, 0, 7), e_dot=(0, 0.4, 0))
    at_limit = [
        terms.overspeed(motion, 5),
        terms.arm_overspeed(motion, 0.4),
        terms.tilting_too_fast(motion, 1.5),
        terms.thrust_out_of_range(motion, 12, 20),
        terms.thrust_out_of_range(motion, 3, 12 - 1e-12),
    ]
    assert [excess for excess, _ in at_limit] == pytest.approx([0] * 5, abs=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_distances_are_exact_inside_and_outside(shape):
    solid = build_solids(None, [thing(shape)])[-1]
    points = np.vstack([thing(shape).center, np.random.default_rng(0).normal(0, 0.4, (200, 3))])
    gaps = [distance(solid, point)[0] for point in points]
    assert gaps == pytest.approx(oracle.distance(thing(shape), points))
