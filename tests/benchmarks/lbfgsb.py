"""SciPy's L-BFGS-B on the planner's own compiled cost."""

import numpy as np
from scipy.optimize import minimize

from planner.motion import FREE_AXES
from tests.benchmarks.gradient import cost_and_gradient

# The best of a search over scales, memory and schedules, on tuning scenes.
_BODY, _ARM, _AT_THE_GRASP, _LOG_DURATION = 0.3, 0.09, 0.06, 0.6
_MEMORY = 16
_SOFT_STIFFNESS, _SOFT_TOLERANCE = 0.1, 3e-5


class Lbfgsb:
    def __init__(self, planner, tolerance):
        self._planner = planner
        self._stages = (_SOFT_STIFFNESS, max(tolerance, _SOFT_TOLERANCE)), (1.0, tolerance)

    def prepare(self, problem):
        """Return a function from a seed to its solution."""
        scale, work = _scale(problem), self._planner.refiner.workspace(problem)
        spline, rows, gradient = work.spline, work.rows, np.zeros_like(scale)
        scratch = np.zeros_like(spline.coefficients)
        # Calling the machine code itself spares SciPy Numba's look at the arguments' types.
        arguments = problem, scale, spline, rows, 1.0, scratch, gradient
        compiled = cost_and_gradient.compile(tuple(map(cost_and_gradient.typeof_pyval, arguments)))

        def objective(y, stiffness):
            cost = compiled(problem, scale * y, spline, rows, stiffness, scratch, gradient)
            return cost, scale * gradient

        def solve(x):
            y = x / scale
            for stiffness, tolerance in self._stages:
                options = {"maxcor": _MEMORY, "ftol": tolerance, "gtol": 0.0, "maxls": 40}
                y = minimize(objective, y, (stiffness,), "L-BFGS-B", jac=True, options=options).x
            return scale * y

        return solve


def _scale(problem):
    segments = int(problem.setup.segments)
    waypoints = np.tile(np.repeat([_BODY, _ARM], FREE_AXES // 2), (segments - 1, 1))
    waypoints[problem.tasks["knot"] - 1] = _AT_THE_GRASP
    return np.append(waypoints, [_LOG_DURATION] * segments)
