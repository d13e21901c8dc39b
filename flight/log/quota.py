"""Keeps the logs within a quota. Only one with a verified copy elsewhere is ever deleted."""

from contextlib import suppress
from pathlib import Path


def logs_in(folder: Path) -> list[Path]:
    """The oldest first: their names begin with the date."""
    return sorted(folder.glob("*.mcap"))


def mark_copied(log: Path, size: int) -> None:
    _receipt(log).write_text(str(size))


def is_copied(log: Path) -> bool:
    """A log that has grown since is not."""
    receipt = _receipt(log)
    return receipt.exists() and receipt.read_text() == str(log.stat().st_size)


def delete(log: Path) -> None:
    _receipt(log).unlink(missing_ok=True)
    log.unlink(missing_ok=True)


def make_room(folder: Path, quota: int) -> bool:
    """Delete the oldest copied logs until all take under `quota` bytes. Return whether they do."""
    sizes = {}
    for log in logs_in(folder):
        with suppress(OSError):  # it may be deleted at any moment
            sizes[log] = log.stat().st_size
    used = sum(sizes.values())
    for log, size in sizes.items():
        with suppress(OSError):
            if used >= quota and is_copied(log):
                delete(log)
                used -= size
    return used < quota


def _receipt(log: Path) -> Path:
    return log.with_suffix(".copied")
