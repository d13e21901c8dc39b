import itertools
import math

import pytest
from msgspec.structs import replace

from common.rotations import turned
from common.vectors import add
from planner.carts import find_carts, timeless_room
from planner.mission import load_mission
from planner.solids import build_solids, distance


@pytest.fixture
def moving(examples):
    return load_mission(examples / "moving.toml")


def test_only_what_bears_a_moving_object_is_a_cart(moving, mission):
    assert (list(find_carts(moving)), find_carts(mission)) == (["can"], {})


@pytest.mark.parametrize("yaw_deg", [0, 25, 110])
def test_a_lane_just_holds_all_that_the_cart_passes_through(moving, yaw_deg):
    table = replace(moving.obstacles[0], size=(0.9, 0.5, 0.57), yaw_deg=yaw_deg)
    item = replace(moving.objects[0], velocity=(0.3, -0.2, 0.0))
    cart = find_carts(replace(moving, obstacles=(table,), objects=(item,)))["can"]
    lane = build_solids(None, [cart.lane(4 * math.hypot(*item.velocity))])[1]
    turn = math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))
    for t, x, y in itertools.product((0, 4), (-0.45, 0.45), (-0.25, 0.25)):
        corner = add(cart.after(t).obstacle.center, turned((x, y, 0.0), *turn))
        assert distance(lane, corner)[0] < 1e-9
    assert lane.half_size[1] <= math.hypot(0.45, 0.25)


def test_a_cart_that_has_paused_still_blocks_its_lane(moving):
    paused = replace(moving.objects[0], center=(0.0, 1.0, 0.6), velocity=(0.0, 0.0, 0.0))
    carts = {"can": find_carts(moving)["can"].under(paused)}
    lane = build_solids(None, timeless_room(moving, carts, [paused]).obstacles)[1]
    assert [distance(lane, (0.0, y, 0.3))[0] < 0 for y in (0.0, 1.0, 4.9)] == [False, True, True]
