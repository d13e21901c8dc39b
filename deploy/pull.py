"""The workstation's end of `deploy pull-logs`."""

import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec

from common.cli import say
from common.durable import put_in_place
from common.errors import InputError
from deploy.layout import DeployError
from deploy.logs import Entry, entry_of
from deploy.ssh import Host


class _Unfetchable(DeployError):
    """One log cannot be had. The others still can."""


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
        except _Unfetchable as error:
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


def _fetch(host: Host, entry: Entry, path: Path) -> None:
    partial = path.with_suffix(".partial")
    if shutil.disk_usage(path.parent).free < entry.size:
        raise _Unfetchable(f"{path.parent} has no room for {path.name}; make some, or change --out")
    if path.exists():  # it gives way only if it is the beginning of a log that has grown since
        shutil.copyfile(path, partial)
        if not _completed(host, entry, partial):
            raise _Unfetchable(f"{path} differs from the vehicle's log of that name; move it away")
    elif not any(_completed(host, entry, partial) for _ in range(2)):  # the second from scratch
        raise _Unfetchable(f"{path.name} changed while it was fetched; pull again")
    put_in_place(partial, path)


def _completed(host: Host, entry: Entry, partial: Path) -> bool:
    with partial.open("ab") as out:
        say(f"{Path(entry.path).name}: fetching from byte {out.tell()} of {entry.size}")
        host.stream(["tail", "-c", f"+{out.tell() + 1}", "--", entry.path], out)
    if not (whole := _is_copy(partial, entry)):
        partial.unlink()
    return whole


def _is_copy(path: Path, entry: Entry) -> bool:
    return entry_of(path).sha256 == entry.sha256
