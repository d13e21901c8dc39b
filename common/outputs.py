"""Checks a file that a command will write, before the work that fills it."""

from pathlib import Path

from common.errors import InputError


def check_output(option: str, path: Path, suffix: str) -> None:
    """Raise an InputError unless `path` can be written. Nothing on disk changes."""
    # The suffix also keeps a slip of the hand from overwriting a mission or a log.
    if path.suffix.lower() != suffix:
        raise InputError(f"{option} {path}: expected a file name that ends in {suffix}")
    try:
        existed = path.exists()
        path.open("ab").close()
        if not existed:
            path.resolve().unlink()
    except OSError as error:
        raise InputError(
            f"{option} {path}: {error.strerror}; choose a file in a folder that you can write to"
        ) from None
