"""PhysX against MuJoCo, on the same plans and draws."""

import dataclasses
from functools import partial

import numpy as np
import pytest
from msgspec.structs import replace

from arm.kinematics import build_delta, platform_position
from planner.mission import Object, Obstacle
from planner.trajectory import Trajectory
from sim.draws import draw
from sim.excerpt import fly_many_excerpts
from sim.outcome import Failure
from sim.simulator import Simulator
from sim.suites import SUITES, scene
from sim.world import Job
from tests.planning import new_planner


def rms(difference):
    return np.sqrt(np.mean(np.sum(difference**2, axis=1)))


@pytest.fixture(scope="module")
def plans(planner):
    missions = [scene(suite, 0, stream="tuning") for suite in SUITES]
    return [(mission, planner.plan(mission, budget_ms=None)) for mission in missions]


@pytest.fixture(scope="module")
def flights(physx, plans, planner):
    return physx.fly_many(plans, record=True, planner=planner)


def test_without_contact_the_paths_agree_within_5_mm(physx, any_vehicle, mission):
    hop = replace(mission, start=(-2.0, 1.0, 1.2), goal=(2.0, -1.0, 2.0), steps=())
    plan = new_planner(any_vehicle).plan(hop, budget_ms=None)
    ours, theirs = (
        Simulator(any_vehicle, *backend).fly(hop, plan) for backend in ([physx.backend], [])
    )
    assert ours.outcome.complete
    for name in ("p_WB", "e"):
        assert 0 < rms(ours.frames["plant"][name] - theirs.frames["plant"][name]) < 0.005


def test_a_batch_with_a_scene_of_every_suite_is_completed(flights):
    assert dict(zip(SUITES, (f.outcome.failure for f in flights), strict=True)) == dict.fromkeys(
        SUITES
    )


def test_a_flight_alone_repeats_its_flight_in_a_batch(physx, plans, flights):
    index = SUITES.index("place")  # others end before it does
    alone = physx.fly(*plans[index])
    assert np.array_equal(alone.frames["plant"], flights[index].frames["plant"])


def test_the_rods_keep_their_length(flights, vehicle):
    delta = build_delta(vehicle.arm)
    for plant in np.concatenate([flight.frames["plant"][::25] for flight in flights]):
        assert plant["e"] == pytest.approx(platform_position(delta, plant["joints"]), abs=3e-4)


def test_a_refusal_keeps_its_place_in_a_batch(physx, plans, mission):
    refused, flown = physx.fly_many([(mission, Trajectory("no")), plans[1]])
    assert (refused.outcome.failure, flown.outcome.failure) == (Failure.REFUSED, None)


def test_each_way_to_fail_is_judged_as_in_mujoco(physx, simulator, planner, mission):
    mission = replace(mission, start=(-1.0, 0.0, 1.1), goal=(1.0, 0.0, 1.1))
    low = replace(
        mission, obstacles=(), objects=(replace(mission.objects[0], center=(0, 0, 0.03)),)
    )
    plan, low_plan = (planner.plan(each, budget_ms=None) for each in (mission, low))
    beside = np.add(plan.sample(0.5 * plan.events[0].t).position, (0.0, 0.17, 0.0))
    posted = replace(mission, obstacles=(*mission.obstacles, Obstacle(tuple(beside), (0.04,) * 3)))
    bystander = Object(name="vase", center=(0.0, 0.1, 0.72), size=(0.04, 0.04, 0.3))
    crowded = replace(mission, objects=(*mission.objects, bystander))

    def sink(episode):
        episode.plan.coefficients[:, 0, 2] -= 0.04

    def overpower(episode):
        episode.airframe.max_thrust = np.nan

    cases = [
        (None, low, low_plan, {}, None),
        (Failure.COLLISION, posted, plan, {}, None),
        (Failure.COLLISION, crowded, plan, {}, None),
        (Failure.FINGER_STRIKE, mission, plan, {}, sink),
        (Failure.NO_CONTACT, mission, plan, {"object_shifts": ((0.0, 0.2, 0.0),)}, None),
        (Failure.NOT_LIFTED, mission, plan, {"finger_friction": 0.0}, None),
        (Failure.DIVERGED, mission, plan, {}, overpower),
    ]

    def script(mission, plan, draws, meddle, world):
        session = simulator.prepare(mission, plan, draws, 0.3, world=world)
        if meddle:
            meddle(session.episode)
        yield from session.legs()
        return session.outcome(mission).failure

    jobs = []
    for _, case, trajectory, changes, meddle in cases:
        draws = dataclasses.replace(draw(case), **changes)
        jobs.append(Job(case, draws, partial(script, case, trajectory, draws, meddle)))
    for backend in (simulator.backend, physx.backend):
        assert backend.run(simulator.vehicle, jobs) == [case[0] for case in cases]


def test_a_ball_rolls_and_a_cart_glides_as_far_as_in_mujoco(physx, simulator, mission, trajectory):
    ball = Object(
        name="ball", shape="sphere", center=(0, 2, 0.025), size=(0.05,) * 3, velocity=(0.3, 0, 0)
    )
    can = replace(mission.objects[0], velocity=(0.0, -0.4, 0.0))
    table = replace(mission.obstacles[0], yaw_deg=30.0)
    moving = replace(mission, obstacles=(table,), objects=(can, ball))

    def script(world):
        session = simulator.prepare(moving, trajectory, draw(moving), 0.0, world=world)
        yield from session.legs(until_tick=400)
        return world.configuration().copy()

    ours, theirs = (
        each.backend.run(each.vehicle, [Job(moving, draw(moving), script)])[0]
        for each in (physx, simulator)
    )
    assert 0.1 < theirs[-7] < 0.25  # it would roll 0.43 m without rolling friction
    assert ours[:-4] == pytest.approx(theirs[:-4], abs=0.025)


def test_excerpts_end_as_in_mujoco_across_several_batches(physx, simulator, plans):
    scenes = []
    for (mission, plan), shift in zip(plans[:3], (0.0, 0.2, 0.0), strict=True):
        draws = dataclasses.replace(draw(mission), object_shifts=((shift, shift, 0.0),))
        scenes.append((mission, [plan, plan], draws))
    scenes.insert(1, (mission, [], draws))
    small = Simulator(physx.vehicle, dataclasses.replace(physx.backend, envs=4))
    for each in (simulator, small):
        completed = [[o.complete for o in row] for row in fly_many_excerpts(each, scenes)]
        assert completed == [[True, True], [], [False, False], [True, True]]


def test_a_batch_that_runs_out_of_room_for_contacts_is_flown_again(
    physx, mission, trajectory, monkeypatch
):
    monkeypatch.setattr("sim.physx.batch._CONTACTS_PER_BODY", 0)
    monkeypatch.setattr("sim.physx.batch._SPARE_CONTACTS", 1)
    assert physx.fly(mission, trajectory, record=False).outcome.complete
