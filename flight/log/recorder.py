"""The process that writes the log. Frames come on stdin, and each log's fate goes to stdout."""

import os
import select
import signal
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from flight.log.layout import Layout
from flight.log.mcap_file import McapFile
from flight.log.pipe import FRAME, Kind

_SYNC_PERIOD = 0.1  # s. A power cut loses this, a nap, and the time that one sync takes.
_NAP = 0.02  # s between reads, which spares the control loop the cost of waking this process
_STDIN, _STDOUT = 0, 1


class Recorder:
    def __init__(self) -> None:
        self._layouts: dict[str, Layout] = {}
        self._file: McapFile | None = None
        self._path = Path()

    def run(self) -> None:
        pending, sync_at = bytearray(), 0.0
        _reply("")
        while True:
            if select.select([_STDIN], [], [], _SYNC_PERIOD / 2 if self._file else None)[0]:
                if not (data := os.read(_STDIN, 1 << 20)):
                    break
                pending += data
            while len(pending) >= FRAME.size:
                kind, topic, now, number, size = FRAME.unpack_from(pending)
                if len(pending) < (end := FRAME.size + size):
                    break
                name = topic.rstrip(b"\0").decode(errors="replace")
                self._handle(kind, name, now, number, bytes(pending[FRAME.size : end]))
                del pending[:end]
            if time.monotonic() >= sync_at:
                sync_at = time.monotonic() + _SYNC_PERIOD
                self._handle(None)
            time.sleep(_NAP)
        self._handle(Kind.END)

    def _handle(
        self, kind: int | None, topic: str = "", now: float = 0, number: int = 0, data: bytes = b""
    ) -> None:
        """Act on a frame, or for None, sync. A failure ends this log and leaves it readable."""
        if kind == Kind.BEGIN:
            self._handle(Kind.END)
        try:
            match kind, self._file:
                case Kind.LAYOUT, _:
                    self._layouts[topic] = msgspec.json.decode(data)
                case Kind.BEGIN, _:
                    self._path = Path(os.fsdecode(data))
                    self._file = McapFile(self._path)
                    _reply("")
                case Kind.RECORD, McapFile() as file:
                    file.add_record(topic, now, number, self._layouts[topic], data)
                case Kind.NOTE, McapFile() as file:
                    file.add_note(topic, now, data)
                case Kind.TEXT, McapFile() as file:
                    file.add_text(now, data.decode(), topic)
                case Kind.END, McapFile() as file:
                    file.finish()
                    self._file = None
                case None, McapFile() as file:
                    file.sync()
        except OSError as error:
            _reply(f"cannot write {self._path}: {error.strerror}; check the folder and its space")
            if self._file:
                self._file.abandon()
            self._file = None


def _reply(failure: str) -> None:
    with suppress(OSError):  # nobody is reading
        os.write(_STDOUT, " ".join(failure.splitlines()).encode(errors="replace") + b"\n")


if __name__ == "__main__":
    # The service lands before it obeys these, and that landing belongs in the log.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    os.set_blocking(_STDOUT, False)
    Recorder().run()
