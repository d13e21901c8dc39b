"""Training's libraries are not part of a plain install."""

from importlib.util import find_spec

from common.errors import InputError


def require_extra() -> None:
    if not all(map(find_spec, ("jax", "optax", "onnx"))):
        raise InputError("training needs an extra: pip install '.[training]' in a clone")
