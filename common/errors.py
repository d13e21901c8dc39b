"""The one exception for bad input."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user supplied is wrong. The message is one line, fit to show as it is."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the name of a file in front of any InputError raised within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
