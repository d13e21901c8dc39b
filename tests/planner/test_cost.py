import numpy as np
import pytest
from msgspec.structs import replace

from planner.cost import evaluate
from planner.mission import Obstacle
from planner.normal_equations import build_jacobian, solve_step
from planner.seed import heuristic_seed
from planner.spline import differentiate
from planner.tasks import grasp
from planner.trajectory import StartState
from sim.suites import scene
from tests.planner.differences import central_differences
from tests.planning import cost_of, linearised, refine


@pytest.fixture(params=["standard", "swoop", "cluttered", "long"])
def problem(request, planner, mission):
    if request.param == "cluttered":
        pillar = Obstacle(center=(-1.2, 0.2, 1.5), size=(0.4, 0.4, 3.0), shape="cylinder")
        crowded = replace(mission, obstacles=(*mission.obstacles, pillar))
        moving = StartState(mission.start, (1.0, 0.5, 0.2), (0.5, -1.0, 0.3), yaw=0.4)
        return planner.formulator.problem(crowded, moving)
    if request.param == "long":
        errand = replace(mission, start=(-4.7, -4.7, 0.4), goal=(4.7, 4.7, 0.4), steps=())
        return planner.formulator.problem(errand)
    return planner.formulator.problem(scene(request.param, 1, stream="tuning"))


@pytest.fixture(params=["slow", "solved", "hasty"])
def x(request, planner, problem):
    """Variables that keep the limits, ride them, and break them."""
    x = heuristic_seed(problem)
    if request.param == "solved":
        refine(planner, problem, x)
    x[-problem.setup.segments :] += {"slow": 0.7, "solved": 0.0, "hasty": -0.9}[request.param]
    return x + np.random.default_rng(0).normal(
        0, 1e-2 if request.param == "hasty" else 1e-4, len(x)
    )


@pytest.mark.parametrize("stiffness", [0.1, 1.0])
def test_the_whole_gradient_matches_finite_differences(planner, problem, x, stiffness):
    work = planner.refiner.workspace(problem)
    numeric = central_differences(lambda x: cost_of(problem, x, work, stiffness), x, step=1e-7)
    _, exact = linearised(problem, x, work, stiffness)
    assert exact == pytest.approx(numeric, rel=1e-4, abs=1e-6 * max(np.abs(numeric).max(), 1))


def test_the_step_solves_the_damped_normal_equations(planner, problem, x):
    work, damping, step = (
        planner.refiner.workspace(problem),
        np.linspace(0.1, 1, len(x)),
        np.zeros_like(x),
    )
    matrix, gradient = linearised(problem, x, work)
    slope = solve_step(work.model, damping, step)
    expected = np.linalg.solve(matrix + np.diag(damping), -gradient / 2)
    assert step == pytest.approx(expected, rel=1e-4, abs=1e-6)
    assert slope == pytest.approx(-gradient @ step)


@pytest.mark.parametrize("write_rows", [grasp.rows, grasp.min_speed_rows])
def test_each_grasp_residual_matches_finite_differences(planner, write_rows):
    problem = planner.formulator.problem(scene("swoop", 0, stream="tuning"))
    work, rng, row_counts = planner.refiner.workspace(problem), np.random.default_rng(0), set()
    spline, task = work.spline, problem.tasks[0]
    task.thrust_axis[:] = 0.6, 0.0, 0.8

    def residuals(x):
        cost_of(problem, x, work)
        rows = work.rows[: write_rows(task, spline.durations, spline.coefficients, work.rows, 0)]
        return rows["residual"][~rows["continues"]]

    # In the hastiest, segments are so short that probes lie two or three from the grasp.
    for pace in np.linspace(-2.2, 0.8, 16):
        x = heuristic_seed(problem)
        x += rng.normal(0, 0.02, len(x))
        x[-problem.setup.segments :] += pace
        numeric = central_differences(residuals, x)
        cost_of(problem, x, work)
        count = write_rows(task, spline.durations, spline.coefficients, work.rows, 0)
        differentiate(spline)
        lines = build_jacobian(spline, work.rows, count, work.model.jacobian)
        assert work.model.jacobian[:lines, : len(x)] == pytest.approx(numeric, rel=1e-4, abs=1e-4)
        row_counts.add(lines)
    assert len(row_counts) > 2, "the hinges were never seen from both sides"


def test_a_heap_of_obstacles_cannot_overrun_the_rows(planner, mission):
    heap = (Obstacle(center=(0.0, 0.0, 1.0), size=(9.0, 9.0, 9.0)),) * 12
    problem = planner.formulator.problem(replace(mission, obstacles=heap))
    work, x = planner.refiner.workspace(problem), heuristic_seed(problem)
    x[-problem.setup.segments :] -= 2
    roomy = np.zeros(10 * len(work.rows), work.rows.dtype)
    assert len(work.rows) / 2 < evaluate(problem, x, work.spline, roomy, 1.0)[1] <= len(work.rows)
