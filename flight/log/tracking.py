"""How closely the body followed its reference, at each of a log's ticks."""

import numpy as np

from common.records import Array
from flight.log.reader import Log
from flight.supervisor import Phase

_FOLLOWING = (Phase.TAKEOFF, Phase.HOVER, Phase.EXECUTE, Phase.HOLD, Phase.ABORT, Phase.LAND)


def phases_of(log: Log) -> Array:
    """Return them as this release numbers them."""
    logged, rows = np.unique(log.ticks.records["phase"], return_inverse=True)
    names = (log.name_of("Phase", phase).upper() for phase in logged.tolist())
    return np.array([Phase.__members__.get(name, Phase.WAITING) for name in names])[rows]


def wanted_positions(log: Log) -> Array:
    """NaN while the body was following no reference."""
    following = np.isin(phases_of(log), _FOLLOWING)
    return np.where(following[:, None], log.ticks.records["wanted_p_WB"], np.nan)


def body_error(log: Log) -> Array:
    """Return the distance from the reference: NaN while there was none, or no estimate."""
    samples = log.ticks.records
    distance = np.linalg.norm(samples["p_WB"] - wanted_positions(log), axis=1)
    return np.where(samples["located"], distance, np.nan)
