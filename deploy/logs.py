"""The vehicle's end of `deploy pull-logs`."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from flight.log import quota


class Entry(NamedTuple):
    path: str  # on the vehicle
    size: int
    sha256: str


def list_logs(folder: Path) -> list[Entry]:
    return [entry_of(log) for log in quota.logs_in(folder)]


def acknowledge(folder: Path, copies: list[Entry], delete: bool) -> int:
    """Mark the logs as copied, or delete those that still equal their copies and count them."""
    logs, count = set(quota.logs_in(folder)), 0
    for copy in copies:
        log = Path(copy.path)
        if log in logs and not delete:
            quota.mark_copied(log, copy.size)
        elif log in logs and entry_of(log) == copy:
            quota.delete(log)
            count += 1
    return count


def entry_of(log: Path) -> Entry:
    with log.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return Entry(str(log), file.tell(), digest)
