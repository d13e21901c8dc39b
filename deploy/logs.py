"""Fetches flight logs. The first two functions run on the vehicle."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from common.cli import say
from common.durable import put_in_place
from deploy.layout import DeployError
from deploy.ssh import Host
from flight.log import quota


class Entry(NamedTuple):
    path: str  # on the vehicle
    size: int
    sha256: str


def list_logs(folder: Path) -> list[Entry]:
    return [_entry(log) for log in quota.logs_in(folder)]


def acknowledge(folder: Path, copies: list[Entry], delete: bool) -> int:
    """Mark or delete the logs that still equal their copies, and return how many those are."""
    verified = set(copies).intersection(list_logs(folder))
    for entry in verified:
        if delete:
            quota.delete(Path(entry.path))
        else:
            quota.mark_copied(Path(entry.path), entry.size)
    return len(verified)


def pull_logs(host: Host, folder: Path, delete: bool) -> dict[str, Any]:
    entries = msgspec.convert(host.ask("logs"), list[Entry])
    folder.mkdir(parents=True, exist_ok=True)
    fetched, verified, failed = [], [], []
    for entry in entries:
        path = folder / Path(entry.path).name
        try:
            if not (path.exists() and _is_copy(path, entry)):
                _fetch(host, entry, path)
                fetched.append(str(path))
            verified.append(entry)
        except _Mismatch as error:
            failed.append(str(error))
    request = "delete-logs" if delete else "mark-logs"
    count = host.ask(request, data=msgspec.json.encode(verified)) if verified else 0
    deleted = count if delete else 0
    return {"fetched": fetched, "verified": len(verified), "deleted": deleted, "failed": failed}


class _Mismatch(DeployError):
    """One log cannot be had. The others still can."""


def _fetch(host: Host, entry: Entry, path: Path) -> None:
    if path.exists():
        raise _Mismatch(f"{path} differs from the vehicle's log of that name; move it away")
    partial = path.with_suffix(".partial")
    for _ in range(2):  # what an earlier try left may be damaged
        with partial.open("ab") as out:
            say(f"{path.name}: fetching from byte {out.tell()} of {entry.size}")
            host.run(["tail", "-c", f"+{out.tell() + 1}", "--", entry.path], out=out)
        if _is_copy(partial, entry):
            put_in_place(partial, path)
            return
        partial.unlink()
    raise _Mismatch(f"{path.name} changed while it was fetched; pull again")


def _is_copy(path: Path, entry: Entry) -> bool:
    return _entry(path).sha256 == entry.sha256


def _entry(log: Path) -> Entry:
    with log.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return Entry(str(log), file.tell(), digest)
