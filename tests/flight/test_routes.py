"""The legs of a real flight and their stops, flown in MuJoCo where it matters."""

import numpy as np
import pytest
from msgspec.structs import replace

from arm.grip import Grip
from flight.legs import Scene
from flight.routes import Router
from flight.signals import TICK_PERIOD
from flight.supervisor import Event, Phase
from planner.mission import Obstacle
from planner.trajectory import Refused, StartState
from sim.draws import draw
from sim.outcome import Failure
from sim.suites import scene

BEGINS = 0.5


@pytest.fixture(scope="module")
def router(vehicle):
    return Router(vehicle, "heuristic")


def flown_until(simulator, router, mission, from_the_grasp):
    leg = router.manoeuvre(Scene(mission), StartState(mission.start))
    length = BEGINS + leg.trajectory.duration + 1.5
    session = simulator.prepare(mission, leg.trajectory, draw(mission), BEGINS, length)
    leg.reference.begins, leg.reference.parks_arm = BEGINS, False
    session.episode.plan = leg.reference
    session.run(round((BEGINS + leg.trajectory.events[0].t + from_the_grasp) / TICK_PERIOD))
    return session


@pytest.mark.parametrize("from_the_grasp", [-0.8, -0.5, -0.3, -0.1, 0.1, 0.4])
@pytest.mark.parametrize("index", range(2))
def test_a_hold_anywhere_in_a_swoop_stops_without_touching(
    simulator, router, index, from_the_grasp
):
    mission = scene("swoop", index, stream="tuning")
    session = flown_until(simulator, router, mission, from_the_grasp)
    session.episode.inputs.hold = True
    session.run()
    assert session.outcome(mission).failure not in (Failure.COLLISION, Failure.FINGER_STRIKE)
    assert np.linalg.norm(session.episode.plant.v_WB) < 0.1
    assert np.linalg.norm(session.episode.plant.p_WB - mission.goal) > 0.1


@pytest.mark.parametrize(("mass", "phase"), [(0.15, Phase.HOVER), (0.3, Phase.ABORT)])
def test_an_overweight_object_is_let_go(simulator, router, mission, mass, phase):
    mission = replace(mission, objects=(replace(mission.objects[0], mass=mass),))
    session = flown_until(simulator, router, mission, 0.05)
    session.episode.inputs.servos.grip = Grip.HELD
    session.run()
    state = session.episode.state
    assert (state.phase, state.gripping.closed) == (phase, phase == Phase.HOVER)
    assert (state.cause == Event.SNAGGED) == (phase == Phase.ABORT)


def test_stops_over_the_table_are_not_over_clear_floor(router, mission):
    reference = router.manoeuvre(Scene(mission), StartState(mission.start)).reference
    x, over_floor = reference.stop_ends[: reference.stops, 0], reference.stop_over_floor
    assert not over_floor[: reference.stops][abs(x) < 0.5].any()
    assert over_floor[: reference.stops][abs(x) > 0.8].all()


def test_take_off_from_under_a_shelf_is_refused(router, mission):
    shelf = Obstacle(center=(-3.0, 0.0, 0.7), size=(1.0, 1.0, 0.05))
    with pytest.raises(Refused, match=r"obstacle\[2\]"):
        router.take_off(
            Scene(replace(mission, obstacles=(*mission.obstacles, shelf))), StartState((-3, 0, 0.2))
        )


def test_a_landing_keeps_the_arm_stowed_and_the_yaw(router, mission, vehicle):
    carrying = Scene(replace(mission, objects=(), steps=()), mission.objects[0])
    leg = router.landing(carrying, StartState((0.0, 0.0, 1.2), yaw=0.7))
    samples = leg.trajectory.sample(np.linspace(0.0, leg.trajectory.duration, 50))
    assert samples.arm[:, 2] == pytest.approx(vehicle.arm.stow_height, abs=0.002)
    assert samples.yaw == pytest.approx(0.7)
    assert np.hypot(*leg.end.position[:2]) > 0.3 + vehicle.body.radius


def test_a_room_with_no_clear_floor_has_no_landing(router, mission):
    deck = Obstacle(center=(0.0, 0.0, 0.1), size=(10.0, 10.0, 0.2))
    with pytest.raises(Refused, match="no floor"):
        router.landing(Scene(replace(mission, obstacles=(deck,))), StartState((2.0, 0.0, 1.2)))


def test_speed_scale_cuts_the_top_speed(router):
    mission = scene("swoop", 0, stream="tuning")

    def top_speed(scale):
        flown = router.manoeuvre(Scene(mission), StartState(mission.start), None, scale).trajectory
        return flown.sample(np.linspace(0.0, flown.duration, 200)).speed.max()

    assert top_speed(0.5) / top_speed(1.0) == pytest.approx(0.5, abs=0.05)


def test_with_a_broken_bundle_it_says_so_and_still_lands(vehicle, mission, tmp_path):
    router = Router(vehicle, None, tmp_path)
    assert "manifest.json" in router.check_bundle()
    assert router.landing(Scene(mission), StartState(mission.start)).trajectory.ok


def test_with_nobody_to_plan_a_landing_it_stops_over_clear_floor(simulator, router, mission):
    def stop(unattended):
        session = flown_until(simulator, router, mission, -0.8)
        session.episode.inputs.land, session.episode.inputs.unattended = True, unattended
        session.run()
        return abs(session.episode.plant.p_WB[0])

    assert stop(False) < 0.6 < stop(True)


def test_a_replan_has_stops_from_where_it_joins_on(router, mission):
    leg = router.manoeuvre(Scene(mission), StartState(mission.start))
    moved = replace(mission.objects[0], center=(0.1, 0.1, 0.6))
    assert router.replan(leg.pursuit, 0.5, mission.objects[0], None, None) is None
    reference = router.replan(leg.pursuit, 0.5, moved, None, None).reference
    assert reference.stop_at[[0, reference.stops - 1]] == pytest.approx([0.5, reference.duration])
