"""USD's text format, as far as it is needed. USD's own library would add 200 MB to an install."""

from collections.abc import Iterable, Mapping
from typing import Any


class Target(str):
    """The path of a prim, as a relationship's value."""


def prim(
    kind: str,
    name: str,
    schemas: Iterable[str] = (),
    properties: Mapping[str, Any] | None = None,
    children: Iterable[str] = (),
) -> str:
    """Each key of `properties` is a declaration, such as `float physics:mass`."""
    lines = [f"{key} = {literal(value)}" for key, value in (properties or {}).items()]
    body = "\n".join([*lines, *children]).replace("\n", "\n    ")
    applied = f" (prepend apiSchemas = {literal(names)})" if (names := list(schemas)) else ""
    return f'def {kind} "{name}"{applied}\n{{\n    {body}\n}}'


def literal(value: Any) -> str:
    """A list is an array and a tuple a vector. Text is never a user's, so it needs no escapes."""
    if isinstance(value, float):
        return f"{value:.9g}"
    if isinstance(value, str):
        return f"<{value}>" if isinstance(value, Target) else f'"{value}"'
    if isinstance(value, int):
        return str(int(value))
    items = ", ".join(map(literal, value))
    return f"[{items}]" if isinstance(value, list) else f"({items})"
