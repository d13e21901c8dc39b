"""A bundle as it travels: its manifest, and the files that this names."""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from common.errors import InputError, blaming
from planner.bundle import MANIFEST, checksum, read_manifest


def pack(folder: Path) -> bytes:
    with blaming(folder):
        manifest = read_manifest(folder)
        if manifest.training.get("verdict") == "worse":
            raise InputError(
                "it flew worse in simulation than the bundle that it was fine-tuned from; "
                "check the labels, or fly more, and fine-tune again"
            )
        checksums = manifest.checksums
        _check_names(checksums)
        files = {}
        for name in (MANIFEST, *checksums):
            if not (folder / name).resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{name} is a link out of the folder; copy the file itself")
            files[name] = (folder / name).read_bytes()
        for name, expected in checksums.items():
            if checksum(files[name]) != expected:
                raise InputError(f"{name} is truncated or altered; copy the bundle again")
    return msgspec.msgpack.encode(files)


def unpack(parcel: bytes) -> dict[str, bytes]:
    """Return files whose names are safe to write. Loading the bundle checks their content."""
    try:
        files = msgspec.msgpack.decode(parcel, type=dict[str, bytes])
    except msgspec.DecodeError:
        raise InputError("the upload was cut short or damaged; push again") from None
    _check_names(files)
    return files


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(
                f"{name!r} is no file within the bundle's folder; push one that `training` wrote"
            )
