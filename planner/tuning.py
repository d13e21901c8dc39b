"""The cost's weights and margins and the solver's schedule, all chosen on tuning scenes."""

from planner.problem import Margins, Weights
from planner.solver import Schedule
from planner.tasks.grasp import GraspWeights

SAMPLES = 16  # in each segment
SEGMENTS_PER_LEG = 3
LONGEST_SEGMENT = 1.5  # m; longer legs get more segments

WEIGHTS = Weights.new(effort=[4e-4] * 3 + [2e-3] * 3 + [0.0] * 2, limit=4.0, distance=40.0)
MARGINS = Margins.new(limit=0.03, arm_speed=0.06, clearance=0.03, support=0.008, workspace=0.018)
GRASP_WEIGHTS = GraspWeights.new(
    position=100.0,
    velocity=(1.0, 2.0, 2.0),
    descent=0.0,
    axis=1.5,
    funnel=15.0,
    funnel_slope=0.5,
    lift=20.0,
    lift_acceleration=1.5,
    min_speed=15.0,
    speed_margin=0.03,
)
FINGERTIP_HEIGHT = 0.014  # m; a low object is gripped above its centre to keep the tips this high

CRITIC_WEIGHT = 10.0  # s per unit of energy, when the critic is the grasp's cost

COLD_START = Schedule.new(stiffness=0.02, damping=0.02, tolerance=6e-4, max_iterations=120)
WARM_START = Schedule.new(stiffness=0.6, damping=2.0, tolerance=6e-4, max_iterations=120)
