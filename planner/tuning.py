"""The cost's weights and margins and the solver's schedule, all chosen on tuning scenes."""

from planner.problem import Margins, Weights
from planner.solver import Schedule

SAMPLES = 16  # in each segment
SEGMENTS_PER_LEG = 3
LONGEST_SEGMENT = 1.5  # m; longer legs get more segments
LONGEST_ROUTED_SEGMENT = 1.0  # m, on a leg that goes round something
# The work in a window grows with the cube of its segments, so it looks only two strides ahead.
STRIDE = 6.0  # m; enough to stop in from 5 m/s

WEIGHTS = Weights.new(effort=[4e-4] * 3 + [2e-3] * 3 + [0.0] * 2, limit=4.0, distance=40.0)
MARGINS = Margins.new(limit=0.03, arm_speed=0.06, clearance=0.03, support=0.008, workspace=0.018)
CRITIC_WEIGHT = 100.0  # s per unit of energy, when the critic is a task's cost

COLD_START = Schedule.new(stiffness=0.02, damping=0.02, tolerance=6e-4)
ROUTED_START = Schedule.new(stiffness=0.25, damping=0.05, tolerance=6e-4)
WARM_START = Schedule.new(stiffness=0.6, damping=2.0, tolerance=6e-4)
RESUMED = Schedule.new(stiffness=1.0, damping=2.0, tolerance=6e-4)  # from nearly the solution
# The energy is known only roughly, so following it far gains nothing.
CRITIC_START = Schedule.new(stiffness=1.0, damping=50.0, tolerance=5e-3, hasty_tolerance=0.02)
