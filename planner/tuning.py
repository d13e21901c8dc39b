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

SOFT_START = 0.1  # how stiff the limits are at first, from a rough seed
SCHEDULE = Schedule.new(
    max_iterations=200,
    stiffening=3.2,
    damping=0.3,
    tolerance=3e-4,
    soft_tolerance=1e-2,
    body_damping=0.1,
    arm_damping=10.0,
    down=0.4,
    up=2.0,
    patience=2,
)
