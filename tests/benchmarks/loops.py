"""Times single kernels inside compiled loops, where a call from Python does not count."""

from copy import copy

import numpy as np

from common.clock import kernel_now_ns
from common.kernel import kernel
from flight.tick import Command, Inputs, tick
from planner.cost import evaluate
from planner.seed import heuristic_seed
from sim.simulator import Simulator
from tests.planning import refine

_BATCHES, _REPEATS = 9, 20  # the median batch is one that no other process interrupted


def evaluation_us(planner, mission):
    """Return the time of one cost evaluation at the seed, and at the solution."""
    problem = planner.formulator.problem(mission)
    seed, work = heuristic_seed(problem), planner.refiner.workspace(problem)
    solution = seed.copy()
    refine(planner, problem, solution)
    return [
        np.median([_evaluate_ns(problem, x, work.spline, work.rows)[0] for _ in range(_BATCHES)])
        / 1e3
        for x in (seed, solution)
    ]


def tick_us(planner, mission):
    """Record a flight's inputs, replay them, and return the time of each tick."""
    recorded, simulator = {}, Simulator(planner.vehicle)

    def record(session):
        episode, inputs = session.episode, Inputs.table(len(session.noise))
        recorded.update(state=copy(episode.state), plan=copy(episode.plan), inputs=inputs)
        for index in range(len(inputs)):
            session.run(until_tick=index + 1)
            inputs[index] = episode.inputs

    flight = simulator.fly(mission, planner.plan(mission, budget_ms=None), conductor=record)
    command, spent_ns = Command.new(), np.zeros(len(recorded["inputs"]))
    _replay(simulator.parameters, command=command, spent_ns=spent_ns, **recorded)
    assert command.thrust == flight.frames[-1]["command"]["thrust"], "the replay left the flight"
    return spent_ns / 1e3


@kernel
def _evaluate_ns(problem, x, spline, rows):
    began, costs = kernel_now_ns(), 0.0  # the sum keeps the compiler from dropping the work
    for _ in range(_REPEATS):
        costs += evaluate(problem, x, spline, rows, 1.0)[0]
    return (kernel_now_ns() - began) / _REPEATS, costs


@kernel
def _replay(parameters, state, inputs, plan, command, spent_ns):
    for index in range(len(inputs)):
        began = kernel_now_ns()
        tick(parameters, state, inputs[index], plan, command)
        spent_ns[index] = kernel_now_ns() - began
