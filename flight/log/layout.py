"""How a log describes its own records, to Foxglove and to later releases."""

import math
from typing import Any

import numpy as np

from common.records import Array

FORMAT = 1  # rises only when an older reader would misread a log; new fields and topics do not
LEVELS = {"info": 2, "warning": 3, "error": 4}  # as foxglove.Log numbers them

# For each field its name, its NumPy type or its own layout, and its shape.
Layout = list[tuple[str, Any, tuple[int, ...]]]

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}


def layout_of(dtype: np.dtype[Any]) -> Layout:
    fields = [(name, dtype[name]) for name in dtype.names or ()]
    return [(n, layout_of(f.base) if f.base.names else f.base.name, f.shape) for n, f in fields]


def dtype_of(layout: Layout, align: bool = False) -> np.dtype[Any]:
    """Records are aligned in memory, and packed in the file."""
    fields = [
        (name, kind if isinstance(kind, str) else dtype_of(kind, align), tuple(shape))
        for name, kind, shape in layout
    ]
    return np.dtype(fields, align=align)


def converted(records: Array, dtype: np.dtype[Any]) -> Array:
    """Return records in another release's layout. Fields go by name, and missing ones are zero."""
    result = np.zeros(records.shape, dtype)
    for name in set(dtype.names or ()) & set(records.dtype.names or ()):
        old, new = records[name], result[name]
        if old.ndim == new.ndim and bool(old.dtype.names) == bool(new.dtype.names):
            shared = tuple(map(slice, map(min, old.shape, new.shape)))
            new[shared] = converted(old[shared], new.dtype) if new.dtype.names else old[shared]
    return result


def ros_schema(layout: Layout) -> str:
    """Return a ROS 1 message definition, whose wire format is exactly the packed record."""
    nested: list[str] = []

    def define(fields: Layout, prefix: str) -> str:
        lines = []
        for name, kind, shape in fields:
            if not isinstance(kind, str):
                inner = prefix + name.title().replace("_", "")
                nested.append(f"MSG: osprey/{inner}\n{define(kind, inner)}")
                kind = f"osprey/{inner}"
            lines.append(f"{kind}{f'[{math.prod(shape)}]' if shape else ''} {name}\n")
        return "".join(lines)

    return f"{'=' * 80}\n".join([define(layout, "Field"), *nested])


def json_schema(example: Any) -> dict[str, Any]:
    """Return the JSON Schema of values shaped like this one."""
    if isinstance(example, dict):
        return {"type": "object", "properties": {k: json_schema(v) for k, v in example.items()}}
    schema: dict[str, Any] = {"type": _JSON_TYPES.get(type(example), "string")}
    if isinstance(example, list):
        schema["items"] = json_schema(example[0] if example else 0)
    return schema
