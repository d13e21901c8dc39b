"""One item of the pre-flight check."""

from typing import NamedTuple


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str  # what was found
    remedy: str = ""  # what to do about it, if it is not ok

    def __str__(self) -> str:
        found = f"{self.name}: {self.detail}"
        return found if self.ok else f"{found}; {self.remedy}"
