"""The learned methods, with the shipped bundle."""

import math
from typing import get_args

import numpy as np
import pytest
from msgspec.structs import replace

from planner import tuning
from planner.attempts import MAX_JUDGED
from planner.bundle import SHIPPED_BUNDLE, Bundle, Method, load_bundle
from planner.critic import features_of
from planner.critic_cost import energy
from planner.features import FEATURES
from planner.mission import Obstacle, Room, TighterLimits
from planner.planning import Planner
from planner.trajectory import StartState
from sim.suites import GRASP_SUITES, scene
from tests.planner import oracle
from tests.planner.differences import central_differences
from tests.planning import cost_of, linearised, planned_json

LEARNED = get_args(Method)[1:]
HALL = Room(min=(-40.0, -40.0, 0.0), max=(40.0, 40.0, 9.0))


@pytest.fixture(scope="module")
def bundle(vehicle):
    return load_bundle(SHIPPED_BUNDLE, vehicle)


@pytest.fixture(scope="module")
def prior(bundle):
    return bundle.prior("evolved")


@pytest.mark.parametrize("method", LEARNED)
def test_each_method_keeps_every_limit_and_grasps(vehicle, bundle, simulator, method):
    planner, completed = Planner(vehicle, method, bundle), 0
    for suite in GRASP_SUITES:
        for index in range(2):
            mission = scene(suite, index, stream="tuning")
            plan = planner.plan(mission, budget_ms=None)
            oracle.assert_flyable(plan.to_json(), mission, vehicle)
            completed += simulator.fly(mission, plan, record=False).outcome.complete
    assert completed >= 5


@pytest.mark.parametrize("suite", ["throw", "gate"])
@pytest.mark.parametrize("method", LEARNED)
def test_each_method_throws_and_passes_gates(vehicle, bundle, simulator, method, suite):
    planner, completed = Planner(vehicle, method, bundle), 0
    for index in range(4):
        mission = scene(suite, index, stream="tuning")
        plan = planner.plan(mission, budget_ms=None)
        oracle.assert_flyable(plan.to_json(), mission, vehicle)
        completed += simulator.fly(mission, plan, record=False).outcome.complete
    assert completed >= 2  # a few throws in a hundred miss, and which depends on the models


def test_the_throws_critic_dislikes_a_throw_that_is_off_target(vehicle, bundle):
    planner, mission = Planner(vehicle, "evolved", bundle), scene("throw", 0, stream="tuning")
    course = planner.formulator.course(mission)
    grasp = planner.formulator.window(course, 0, StartState(mission.start))
    throw = planner.formulator.next_window(course, grasp, grasp.kept_part(planner.search(grasp)[0]))
    plan, critic = planner.search(throw)[0], bundle.critic("throw")
    on_target = critic.energy(throw.problem, plan)
    task = throw.problem.tasks[0]
    task.point[:2] -= 0.15 * np.array([task.cos_heading, task.sin_heading])
    assert critic.energy(throw.problem, plan) > on_target + 1.0


def test_the_gates_prior_leads_to_other_passages_that_are_as_cheap(vehicle, bundle, planner):
    missions = [scene("gate", index, stream="tuning") for index in range(40)]
    heuristic, evolved = (
        np.array([one.plan(mission, budget_ms=None).cost for mission in missions])
        for one in (planner, Planner(vehicle, "evolved", bundle))
    )
    assert np.mean(evolved != heuristic) > 0.5
    assert np.median(evolved / heuristic) < 1.01


@pytest.mark.parametrize("suite", ["standard", "throw"])
def test_the_evolved_priors_halve_the_iterations(vehicle, bundle, planner, suite):
    missions = [scene(suite, index, stream="tuning") for index in range(40)]
    heuristic, evolved = (
        sum(one.plan(mission, budget_ms=None).iterations for mission in missions)
        for one in (planner, Planner(vehicle, "evolved", bundle))
    )
    assert evolved <= heuristic / 2


@pytest.mark.parametrize("side", [1, -1], ids=["as it is", "mirrored"])
@pytest.mark.parametrize("index", range(4))
def test_moving_turning_and_mirroring_a_scene_does_the_same_to_the_seed(
    planner, prior, index, side
):
    mission, angle, shift = scene("standard", index, stream="tuning"), 0.9, (0.4, -0.3, 0.2)
    cos, sin, mirror = math.cos(angle), math.sin(angle), np.array([1, side, 1])
    matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) * mirror

    def moved(point):
        return tuple((matrix @ point + shift).tolist())

    (item,) = mission.objects
    yaw_deg = side * item.yaw_deg + math.degrees(angle)
    item = replace(item, center=moved(item.center), yaw_deg=yaw_deg)
    other = replace(
        mission, start=moved(mission.start), goal=moved(mission.goal), objects=(item,), obstacles=()
    )
    before = prior.guess(planner.formulator.problem(mission))
    after = prior.guess(planner.formulator.problem(other, StartState(other.start, yaw=angle)))
    waypoints = before.x[:-6].reshape(-1, 2, 3)
    expected = [(*moved(body), *(mirror * arm)) for body, arm in waypoints]
    assert after.x == pytest.approx(np.append(expected, before.x[-6:]), abs=1e-4)
    assert after.cost == pytest.approx(before.cost, abs=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"start": (-0.3, 0.0, 3.5)},
        {"goal": (0.2, 0.0, 4.0)},
        {"limits": TighterLimits(tilt_rate=0.4)},
        {"limits": TighterLimits(thrust_max=10.6)},
    ],
    ids=str,
)
def test_far_from_its_training_the_heuristic_seed_is_used(
    vehicle, bundle, prior, planner, mission, change
):
    assert prior.guess(planner.formulator.problem(mission))
    strange = replace(mission, room=HALL, **change)
    assert prior.guess(planner.formulator.problem(strange)) is None
    learned = Planner(vehicle, "critic-cost", bundle).plan(strange, budget_ms=None)
    assert learned.ok
    assert np.array_equal(learned.coefficients, planner.plan(strange, None).coefficients)


def test_the_prior_is_not_asked_about_a_moving_start(planner, prior, mission):
    start = StartState(mission.start, velocity=(0.0, 1.0, 0.0))
    assert prior.guess(planner.formulator.problem(mission, start)) is None


@pytest.mark.parametrize("suite", GRASP_SUITES)
@pytest.mark.parametrize("spread", [1e-3, 3e-2], ids=["within the data", "straying"])
def test_the_gradient_with_the_critic_as_cost_matches_finite_differences(
    planner, bundle, prior, suite, spread
):
    hand_set = planner.formulator.problem(scene(suite, 0, stream="tuning"))
    problem = hand_set._replace(critics=bundle.critic().compiled)
    x, work = prior.guess(problem).x, planner.refiner.workspace(problem)
    planner.refiner.refine(problem, x, tuning.WARM_START)
    x += np.random.default_rng(0).normal(0, spread, len(x))
    assert cost_of(problem, x, work) != pytest.approx(cost_of(hand_set, x, work))
    numeric = central_differences(lambda x: cost_of(problem, x, work), x, step=1e-7)
    exact = linearised(problem, x, work)[1]
    assert exact == pytest.approx(numeric, rel=1e-4, abs=1e-6 * np.abs(numeric).max())


def test_both_forms_of_the_critic_dislike_a_grasp_that_is_off_target(planner, bundle):
    mission, critic, energies = scene("swoop", 0, stream="tuning"), bundle.critic(), []
    plan = planner.plan(mission, budget_ms=None)
    for miss in (0.0, 0.04):
        problem = planner.formulator.problem(mission)
        problem.tasks[0].point[2] -= miss
        critic.compiled[0].features[0, :FEATURES] = features_of(problem, plan)
        energies.append(critic.energy(problem, plan))
        assert energy(critic.compiled[0]) == pytest.approx(energies[-1], rel=1e-3, abs=1e-3)
    assert energies[1] > energies[0] + 0.5


@pytest.mark.parametrize("method", ["critic", "critic-cost"])
def test_when_none_is_accepted_the_best_of_four_safe_plans_flies(vehicle, bundle, mission, method):
    skills = {"grasp": replace(bundle.manifest.skills["grasp"], max_energy=-1.0)}
    never_content = Bundle(replace(bundle.manifest, skills=skills), bundle.files)
    plan = planned_json(Planner(vehicle, method, never_content), mission)
    # The first may need a firmer solve.
    assert plan["optimizer_calls"] in (MAX_JUDGED, MAX_JUDGED + 1)
    oracle.assert_flyable(plan, mission, vehicle)


@pytest.mark.parametrize("method", LEARNED)
def test_the_safety_check_has_the_last_word(vehicle, bundle, mission, method):
    wall = Obstacle(center=(1.5, 0.0, 1.5), size=(0.02, 12.0, 4.0))
    blocked = replace(mission, obstacles=(*mission.obstacles, wall))
    assert not Planner(vehicle, method, bundle).plan(blocked, budget_ms=None).ok
