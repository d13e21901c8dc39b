"""Divides work into batches."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

Items = TypeVar("Items", bound=Sequence[Any])


def in_batches(items: Items, size: int) -> list[Items]:
    """Slice `items`, so that a range stays a range."""
    return [cast(Items, items[first : first + size]) for first in range(0, len(items), size)]
