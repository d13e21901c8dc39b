"""Fetches flight logs. The first two functions run on the vehicle."""

import hashlib
import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import msgspec

from common.cli import say
from common.durable import put_in_place
from common.errors import InputError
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
    """Mark the logs as copied, or delete those that still equal their copies and count them."""
    logs, count = set(quota.logs_in(folder)), 0
    for copy in copies:
        log = Path(copy.path)
        if log in logs and not delete:
            quota.mark_copied(log, copy.size)
        elif log in logs and _entry(log) == copy:
            quota.delete(log)
            count += 1
    return count


def pull_logs(host: Host, folder: Path, delete: bool) -> dict[str, Any]:
    entries = msgspec.convert(host.ask("logs"), list[Entry])
    folder.mkdir(parents=True, exist_ok=True)
    if entries:
        _require_apart(host, Path(entries[0].path).parent, folder)
    fetched, verified, failed = [], [], []
    for entry in entries:
        path = folder / Path(entry.path).name
        try:
            if not (path.exists() and _is_copy(path, entry)):
                _fetch(host, entry, path)
                fetched.append(str(path))
            verified.append(entry)
        except _Missing as error:
            failed.append(str(error))
    request = "delete-logs" if delete else "mark-logs"
    deleted = host.ask(request, data=msgspec.json.encode(verified)) if verified else 0
    return {"fetched": fetched, "verified": len(verified), "deleted": deleted, "failed": failed}


def _require_apart(host: Host, there: Path, here: Path) -> None:
    """A log that is verified against itself would be deleted, now or once the quota is full."""
    with NamedTemporaryFile(dir=here, prefix=".probe-") as probe:
        if not host.passes(["test", "!", "-e", str(there / Path(probe.name).name)]):
            raise InputError(
                f"--out {here} is the vehicle's own log folder, so it holds no copies; "
                "choose another"
            )


class _Missing(DeployError):
    """One log cannot be had. The others still can."""


def _fetch(host: Host, entry: Entry, path: Path) -> None:
    partial = path.with_suffix(".partial")
    if shutil.disk_usage(path.parent).free < entry.size:
        raise _Missing(f"{path.parent} has no room for {path.name}; make some, or change --out")
    if path.exists():  # it gives way only if it is the beginning of a log that has grown since
        shutil.copyfile(path, partial)
        if not _completed(host, entry, partial):
            raise _Missing(f"{path} differs from the vehicle's log of that name; move it away")
    elif not any(_completed(host, entry, partial) for _ in range(2)):  # the second from scratch
        raise _Missing(f"{path.name} changed while it was fetched; pull again")
    put_in_place(partial, path)


def _completed(host: Host, entry: Entry, partial: Path) -> bool:
    with partial.open("ab") as out:
        say(f"{Path(entry.path).name}: fetching from byte {out.tell()} of {entry.size}")
        host.stream(["tail", "-c", f"+{out.tell() + 1}", "--", entry.path], out)
    if not (whole := _is_copy(partial, entry)):
        partial.unlink()
    return whole


def _is_copy(path: Path, entry: Entry) -> bool:
    return _entry(path).sha256 == entry.sha256


def _entry(log: Path) -> Entry:
    with log.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return Entry(str(log), file.tell(), digest)
