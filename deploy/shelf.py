"""The bundles on the vehicle, and the record of which one flies.

A bundle on trial counts only while the push that tries it is alive. So after a crash or a power
cut, the service starts on the last bundle that proved healthy.
"""

import fcntl
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from common.durable import sync_folder, write_whole
from deploy.layout import DeployError
from flight.client import Message

_PUSHED = re.compile(r".+-[0-9a-f]{6}")  # the names that `shelve` gives


class Choice(msgspec.Struct, frozen=True):
    """Names of folders on the shelf. The empty name is the bundle that the configuration gives."""

    current: str = ""
    previous: str | None = None


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder, self.incoming = folder, folder / "incoming"
        self._record, self._trial = folder / "choice.json", folder / "trial"

    @property
    def choice(self) -> Choice:
        return self._recorded() or Choice()

    @property
    def damage(self) -> str:
        """What is wrong with the record, if anything. Until it is mended, it counts as empty."""
        if self._recorded():
            return ""
        return (
            f"{self._record} is damaged, so the service starts on the configuration's own bundle; "
            "push yours again"
        )

    def path(self, name: str) -> str:
        return name and str((self.folder / name).resolve())

    def to_fly(self) -> str:
        """Return the name of the bundle on which the service is to start."""
        try:
            with self._trial.open() as trial:
                return trial.read() if not _lock(trial.fileno()) else self.choice.current
        except FileNotFoundError:
            return self.choice.current

    def flown(self, status: Message) -> str:
        """Return the name of the bundle that the service has loaded."""
        loaded = Path(status["bundle"]["folder"] or "")
        return loaded.name if loaded.parent == self.folder.resolve() else ""

    def is_stray(self, status: Message) -> bool:
        """Return whether the service runs on a bundle whose push never finished."""
        return bool(status["bundle"]["folder"]) and self.flown(status) != self.choice.current

    @contextmanager
    def reserved(self, wait: bool = False) -> Iterator[None]:
        """Keep other pushes out, and clear away what no choice names, before and after."""
        self.folder.mkdir(exist_ok=True)
        with (self.folder / "lock").open("a") as lock:
            if wait:
                fcntl.flock(lock, fcntl.LOCK_EX)
            elif not _lock(lock.fileno()):
                raise DeployError("another push or rollback is under way; wait for it to end")
            self._tidy()
            try:
                yield
            finally:
                self._tidy()

    def shelve(self, models: str, manifest_checksum: str) -> str:
        """Give the incoming bundle its name, and return that. A copy that is there is mended."""
        name = f"{models}-{manifest_checksum[:6]}"  # like models may come with unlike settings
        if (target := self.folder / name).exists():
            for file in self.incoming.iterdir():
                file.replace(target / file.name)
        else:
            self.incoming.rename(target)
        sync_folder(self.folder)
        return name

    @contextmanager
    def on_trial(self, name: str) -> Iterator[None]:
        with self._trial.open("w") as trial:
            fcntl.flock(trial, fcntl.LOCK_EX)
            trial.write(name)
            trial.flush()
            yield

    def choose(self, name: str) -> None:
        if name != (old := self.choice.current):
            write_whole(self._record, msgspec.json.encode(Choice(name, old)))

    def _recorded(self) -> Choice | None:
        try:
            return msgspec.json.decode(self._record.read_bytes(), type=Choice)
        except FileNotFoundError:
            return Choice()
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None

    def _tidy(self) -> None:
        """Folders put here by hand stay. So does the last one tried, which may still be loaded."""
        shutil.rmtree(self.incoming, ignore_errors=True)
        if self.damage:  # any of them may be the one that was chosen
            return
        tried = self._trial.read_text() if self._trial.exists() else ""
        for entry in self.folder.iterdir():
            in_use = entry.name in (tried, *msgspec.structs.astuple(self.choice))
            if _PUSHED.fullmatch(entry.name) and entry.is_dir() and not in_use:
                shutil.rmtree(entry)


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
