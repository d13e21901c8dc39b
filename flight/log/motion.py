"""Where the vehicle and its tool were, from a log."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from arm.kinematics import platform_position
from common.records import Array
from common.rotations import IDENTITY
from common.vectors import UP, vec
from flight.log.layout import converted
from flight.log.reader import Log
from flight.sample import Sample
from flight.state import Parameters


class Motion:
    """Some ticks in today's layout. Positions are NaN while there was no estimate."""

    def __init__(self, log: Log, rows: "slice | Array" = slice(None)) -> None:
        self.t = log.ticks.t[rows]
        self.samples = samples = converted(log.ticks.records[rows], Sample.dtype)
        parameters: Any = converted(log.series["parameters"].records[:1], Parameters.dtype)[0]
        self.delta, self.tool_drop = parameters.arm.delta, parameters.arm.tool_drop
        located = samples["located"][:, None]
        self.p_WB = np.where(located, samples["p_WB"], np.nan)
        self.R_WB = Rotation.from_quat(
            np.where(located, samples["q_WB"], IDENTITY), scalar_first=True
        )
        arm = log.series["arm"]
        angles = np.column_stack([arm.records["joints"], arm.records["finger"]])
        self.angles, self.efforts = (
            np.column_stack([np.interp(self.t, arm.t, servo) for servo in readings.T])
            for readings in (angles, arm.records["effort"])
        )
        self.e = np.array([platform_position(self.delta, vec(joints)) for joints in self.angles])
        self.tool = self.p_WB + self.R_WB.apply(self.e - self.tool_drop * np.array(UP))
