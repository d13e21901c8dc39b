import numpy as np


def central_differences(function, x, step=1e-6):
    """Return the derivative by each element of `x`, along the last axis."""
    slopes = [(function(x + h) - function(x - h)) / (2 * step) for h in step * np.eye(len(x))]
    return np.stack(slopes, axis=-1)
