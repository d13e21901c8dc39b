"""A bundle as it travels: its files by name, checked alike at both ends."""

from pathlib import Path

import msgspec

from common.errors import InputError, blaming
from planner.bundle import FILES, MANIFEST, checksum, read_manifest


def pack(folder: Path) -> bytes:
    with blaming(folder):
        for name in (MANIFEST, *FILES):
            if not (folder / name).resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{name} is a link out of the folder; copy the file itself")
        checksums = read_manifest(folder).checksums
        _check_names(set(checksums))
        files = {name: (folder / name).read_bytes() for name in (MANIFEST, *FILES)}
        if damaged := [name for name in FILES if checksum(files[name]) != checksums.get(name)]:
            raise InputError(f"{damaged[0]} is truncated or altered; copy the bundle again")
    return msgspec.msgpack.encode(files)


def unpack(parcel: bytes) -> dict[str, bytes]:
    try:
        files = msgspec.msgpack.decode(parcel, type=dict[str, bytes])
    except msgspec.DecodeError:
        raise InputError("the upload was cut short or damaged; push again") from None
    _check_names(set(files))
    return files


def _check_names(names: set[str]) -> None:
    if strangers := sorted(names - {MANIFEST, *FILES}):
        raise InputError(f"{strangers[0]!r} is no file of a bundle; push one that `training` wrote")
