"""The control loop's end of the flight log. Only making and closing it ever waits."""

import fcntl
import os
import select
import subprocess
import sys
from contextlib import suppress
from operator import is_not
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from common.records import Record
from flight.log.layout import layout_of
from flight.log.pipe import FRAME, Kind
from flight.reference import Reference
from flight.sample import Sample, take_sample
from flight.signals import Command, Inputs
from flight.state import Parameters, State
from flight.supervisor import Event, Phase

_PIPE_SIZE = 1 << 20  # about 7 s of flight, and the most that Linux grants a user by default
_BACKLOG = 1 << 20  # bytes held back once the pipe is full; beyond it, ticks are dropped
_NOTE_BACKLOG = 2 * _BACKLOG  # notes are rare and matter more
_CLOSING_TIME = 10.0  # s

_to_json = msgspec.json.Encoder(
    enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
).encode
_NAMES = _to_json({kind.__name__: {str(m.value): m.name for m in kind} for kind in (Phase, Event)})


class FlightLog:
    """Starts the writing process, which inherits the caller's priority, and compiles `tick`."""

    def __init__(self) -> None:
        self.dropped = 0  # records of this flight that the writer could not take in time
        self._backlog, self._failure = bytearray(), ""
        self._open = self._in_step = False
        self._ticks, self._serial = 0, -1
        self._declared: set[str] = set()
        self._sample = Sample.table(1)
        self._sample_bytes = np.asarray(self._sample).view(np.uint8).data
        self._watch(State.new(), Inputs.new(), Reference.new(), Command.new())
        take_sample(*self._tables)
        theirs, self._pipe = os.pipe()
        self._replies, their_replies = os.pipe()
        with suppress(PermissionError):
            fcntl.fcntl(self._pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        command = [sys.executable, "-P", "-m", "flight.log.recorder"]
        # In its own group, Ctrl-C does not reach it. It ends when the pipe closes.
        self._process = subprocess.Popen(
            command, stdin=theirs, stdout=their_replies, process_group=0
        )
        self.pid = self._process.pid
        os.close(theirs)
        os.close(their_replies)
        os.read(self._replies, 1)  # it is ready, so a log begun now loses nothing to its imports
        os.set_blocking(self._pipe, False)
        os.set_blocking(self._replies, False)
        kinds: dict[str, type[Record]] = {
            "tick": Sample,
            "reference": Reference,
            "parameters": Parameters,
            "state": State,
        }
        for topic, kind in kinds.items():
            self._declare(topic, kind)

    @property
    def failure(self) -> str:
        """Why the last log was not written to its end, or "" if all is well."""
        with suppress(BlockingIOError):
            lines = os.read(self._replies, 65536).decode(errors="replace").splitlines()
            self._failure = lines[-1] if lines else "the log writer has died; restart the service"
        self._flush()  # between flights nothing else would
        return self._failure

    def begin(self, path: str | Path) -> None:
        """Finish any open log and begin another. A file that exists is never overwritten."""
        self._open, self._in_step, self._ticks, self.dropped = True, False, 0, 0
        self._send(Kind.BEGIN, "", 0.0, os.fsencode(path))

    def end(self) -> None:
        self._open = False
        self._send(Kind.END, "", 0.0, b"")

    def tick(
        self,
        parameters: Parameters,
        state: State,
        inputs: Inputs,
        plan: Reference,
        command: Command,
    ) -> None:
        """Log the tick that has just run, with all that a replay needs to go on from it."""
        if not self._open:
            return
        self._ticks += 1
        if len(self._backlog) > (_BACKLOG if self._in_step else 0):
            self.dropped, self._in_step = self.dropped + 1, False
            self._flush()
            return
        if any(map(is_not, self._records, (state, inputs, plan, command))):
            self._watch(state, inputs, plan, command)
        now, serial = take_sample(*self._tables)
        if self._ticks == 1:
            self._queue(Kind.NOTE, "names", now, _NAMES)
        if serial != self._serial or not self._in_step:
            self._queue(Kind.RECORD, "reference", now, _bytes(plan))
        if not self._in_step:
            self._queue(Kind.RECORD, "parameters", now, _bytes(parameters))
            self._queue(Kind.RECORD, "state", now, _bytes(state))
        self._serial, self._in_step = serial, True
        self._send(Kind.RECORD, "tick", now, self._sample_bytes.tobytes())

    def record(self, topic: str, now: float, record: Record) -> None:
        if topic not in self._declared:
            self._declare(topic, record)
        self._offer(Kind.RECORD, topic, now, _bytes(record), _BACKLOG)

    def note(self, topic: str, now: float, data: Any) -> None:
        """Log a dict or a struct, or bytes that already hold one as JSON."""
        text = data if isinstance(data, bytes) else _to_json(data)
        self._offer(Kind.NOTE, topic, now, text, _NOTE_BACKLOG)

    def say(
        self, now: float, text: str, level: Literal["info", "warning", "error"] = "info"
    ) -> None:
        self._offer(Kind.TEXT, level, now, text.encode(errors="replace"), _NOTE_BACKLOG)

    def close(self) -> None:
        """Wait until the file is finished."""
        self.end()
        while self._backlog and select.select([], [self._pipe], [], _CLOSING_TIME)[1]:
            self._flush()
        os.close(self._pipe)
        with suppress(subprocess.TimeoutExpired):  # a stuck disk: it finishes by itself, or never
            self._process.wait(_CLOSING_TIME)
        os.close(self._replies)

    def _watch(self, *records: Any) -> None:
        """Keep views of the records, as the loop passes the same ones each tick."""
        self._records = records
        views = (np.frombuffer(record.data, record.dtype) for record in records)
        self._tables: tuple[Any, ...] = (*views, self._sample)

    def _declare(self, topic: str, kind: Record | type[Record]) -> None:
        self._declared.add(topic)
        self._send(Kind.LAYOUT, topic, 0.0, _to_json(layout_of(kind.dtype)))

    def _offer(self, kind: Kind, topic: str, now: float, data: bytes, limit: int) -> None:
        if self._open and len(self._backlog) > limit:
            self.dropped += 1
        elif self._open:
            self._send(kind, topic, now, data)

    def _send(self, kind: Kind, topic: str, now: float, data: bytes) -> None:
        self._queue(kind, topic, now, data)
        self._flush()

    def _queue(self, kind: Kind, topic: str, now: float, data: bytes) -> None:
        self._backlog += FRAME.pack(kind, topic.encode(), now, self._ticks, len(data))
        self._backlog += data

    def _flush(self) -> None:
        try:
            if self._backlog:
                del self._backlog[: os.write(self._pipe, self._backlog)]
        except BlockingIOError:
            pass
        except BrokenPipeError:  # `failure` tells of it
            self._backlog.clear()


def _bytes(record: Any) -> bytes:
    return record.tobytes()
