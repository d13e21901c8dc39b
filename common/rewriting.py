"""Changes the files that users keep, and loses nothing of them."""

from collections.abc import Mapping
from pathlib import Path
from stat import S_IMODE
from typing import Any

import tomlkit

from common.durable import write_whole
from common.errors import blaming
from common.settings import Settings, convert_settings


def replace_text(path: Path, text: str) -> None:
    """Write a file in one step. What it held is kept, with `.old` after its name."""
    path, mode = path.resolve(), None
    if path.exists():
        mode = S_IMODE(path.stat().st_mode)
        write_whole(Path(f"{path}.old"), path.read_bytes(), mode)
    write_whole(path, text.encode(), mode)


def update_settings(path: Path, kind: type[Settings], changes: Mapping[str, Any]) -> None:
    """Set keys such as "arm.rod", if the file is still valid then. Its comments stay."""
    document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    for key, value in changes.items():
        table, name = key.split(".")
        document[table][name] = value
    with blaming(f"{path} is unchanged, as the new values do not fit it"):
        convert_settings(document.unwrap(), kind)
    replace_text(path, tomlkit.dumps(document))
