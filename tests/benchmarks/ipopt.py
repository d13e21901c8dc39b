"""CasADi and IPOPT on the planner's problem, built once for all scenes of one structure."""

import contextlib
import shutil
import tempfile
from functools import partial

import casadi as ca
import numpy as np

from planner.spline import variable_count
from tests.benchmarks import symbolic_cost as symbolic

COMPILER = shutil.which("gcc")


class SymbolicModel:
    """The cost, its gradient and its Gauss-Newton Hessian, as functions of `x` and the scene."""

    def __init__(self, problem, compiled=bool(COMPILER)):
        self.problem = problem
        self._vector, self._scene = symbolic.parameters(problem)
        segments = int(problem.setup.segments)
        x = ca.SX.sym("x", variable_count(segments))
        local = symbolic.fit(x, self._scene.setup.boundary, segments)
        fit = ca.Function("fit", [x, self._vector], [local])
        chain = ca.Function("chain", [x, self._vector], [ca.cse(ca.jacobian(local, x))])

        x, p = ca.MX.sym("x", x.shape), ca.MX.sym("p", self._vector.shape)
        residuals, slopes = self._grasp_and_effort()
        local, jacobian = fit(x, p), chain(x, p)
        cost = ca.sum2(local[-1, :]) + ca.sumsqr(residuals(local, p))
        cost += sum(self._path_terms(_sum_of_squares, local, p))
        chained = slopes(local, p) @ jacobian
        curvature = ca.diagcat(*self._path_terms(_gauss_newton, local, p))
        of_time = ca.diag(ca.vertcat(ca.MX(x.numel() - segments, 1), local[-1, :].T))
        hessian = ca.triu(jacobian.T @ (curvature @ jacobian) + 2 * chained.T @ chained + of_time)

        flags = {
            "flags": ["-O1", "-march=native", "-fno-math-errno"],
            "compiler": COMPILER,
            "cleanup": False,
        }
        jit = {"jit": True, "compiler": "shell", "jit_options": flags, "jit_cleanup": False}
        function = partial(ca.Function, "model", [x, p])
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            # Inlined into the solver's own graph, a function would lose its machine code.
            options = {"never_inline": True, **(jit if compiled else {})}
            self.cost = function([cost], options)
            self.gradient = function([cost, ca.gradient(cost, x)], options)
            self.hessian = function([hessian], options)

    def _grasp_and_effort(self):
        """Return functions for their residuals, and for the Jacobian of those."""
        local = ca.SX.sym("local", 37, int(self.problem.setup.segments))
        residuals = ca.vertcat(
            symbolic.grasp_residuals(self._scene, local, int(self.problem.grasps[0].knot)),
            *(symbolic.effort_residuals(self._scene, z) for z in ca.horzsplit(local)),
        )
        outputs = residuals, ca.cse(ca.jacobian(residuals, local))
        return [ca.Function("knots", [local, self._vector], [output]) for output in outputs]

    def _path_terms(self, reduce, local, p):
        """Yield each segment's sum over its samples."""
        setup, sample = self.problem.setup, self._sample(reduce)
        for segment in range(setup.segments):
            count = int(setup.samples + (segment == setup.segments - 1))
            summed = sample.map("samples", "serial", count, [0, 2, 3], [0])
            shares = np.arange(count)[None] / setup.samples
            yield summed(local[:, segment], shares, float(segment >= setup.carry_from), p)

    def _sample(self, reduce):
        """Like the planner, it skips a solid that is out of the vehicle's reach."""
        scene, state, carrying = self._scene, ca.SX.sym("state", 18), ca.SX.sym("carrying")
        z, share = ca.SX.sym("z", 37), ca.SX.sym("share")
        sampled = symbolic.state_at(z, share * z[-1])
        inputs = [ca.MX.sym("input", s.shape) for s in (z, share, carrying, self._vector)]
        at = [ca.Function("state", [z, share], [sampled])(*inputs[:2]), *inputs[2:]]

        def function(value):
            return ca.Function("term", [state, carrying, self._vector], [ca.densify(value)])

        total = function(reduce(symbolic.limit_residuals(scene, state), state))(*at)
        for solid, form in zip(scene.solids, self.problem.solids["form"], strict=True):
            term = reduce(symbolic.clearance_residuals(scene, state, carrying, solid, form), state)
            either = ca.Function.if_else("either", function(term), function(ca.SX(*term.shape)))
            total += either(function(symbolic.in_reach(scene, state, solid, form))(*at), *at)
        if reduce is _gauss_newton:
            inner, slope = ca.SX.sym("inner", 18, 18), ca.jacobian(sampled, z)
            pull_back = ca.Function("pull_back", [z, share, inner], [slope.T @ inner @ slope])
            total = pull_back(*inputs[:2], total)
        return ca.Function("sample", inputs, [total])


class Ipopt:
    """`hessian` is gauss-newton, with constant `damping` added, or limited-memory."""

    def __init__(
        self, model, tolerance, stages=(0.03, 0.2, 1.0), hessian="gauss-newton", damping=0.03
    ):
        x, p = model.cost.mx_in()
        weight, multipliers = ca.MX.sym("weight"), ca.MX.sym("multipliers", 0)
        scale = np.resize([1.0] * 3 + [100.0] * 3, x.numel())
        scale[-model.problem.setup.segments :] = 10.0
        damped = weight * (model.hessian(x, p) + ca.diag(damping * scale))
        options = {
            "print_time": False,
            "show_eval_warnings": False,
            "no_nlp_grad": True,
            "calc_lam_p": False,
            "grad_f": ca.Function("grad_f", [x, p], model.gradient.call([x, p])),
            "hess_lag": ca.Function("hess_lag", [x, p, weight, multipliers], [damped]),
        }

        def solver(fall):
            # The cost has kinks, so it stops when the cost stops falling.
            ipopt = {
                "print_level": 0,
                "sb": "yes",
                "hessian_approximation": "exact" if hessian == "gauss-newton" else hessian,
                "limited_memory_max_history": 16,
                "nlp_scaling_method": "none",
                "max_iter": 1000,
                "acceptable_tol": 1e10,
                "acceptable_iter": 2,
                "acceptable_obj_change_tol": fall,
                "fast_step_computation": "yes",
                "watchdog_shortened_iter_trigger": 0,
            }
            problem = {"x": x, "p": p, "f": model.cost(x, p)}
            return ca.nlpsol("peer", "ipopt", problem, {**options, "ipopt": ipopt})

        self._stages = [(k, solver(tolerance if k == 1 else 1e-2)) for k in stages]

    def prepare(self, problem):
        """Return a function from a seed to its solution."""
        stages = [(ca.DM(symbolic.flatten(problem, k)), solver) for k, solver in self._stages]

        def solve(x):
            for scene, solver in stages:
                x = solver(x0=x, p=scene)["x"]
            return x.full().ravel()

        return solve


def _sum_of_squares(residuals, _):
    return ca.sumsqr(residuals)


def _gauss_newton(residuals, variables):
    jacobian = ca.jacobian(residuals, variables)
    return ca.cse(2 * jacobian.T @ jacobian)
