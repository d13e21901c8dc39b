"""Opens a log whenever the vehicle arms, whoever flies it, and closes it after landing."""

import math
import time
from pathlib import Path
from typing import Any

import msgspec

from flight.log.writer import FlightLog
from flight.service.wires import Wires
from flight.supervisor import Phase

_AFTERWARDS = 0.5  # s of log after disarming, for the last words
_PREFLIGHT = Phase.PREFLIGHT.value


class Recorder:
    def __init__(self, log: FlightLog, folder: Path, setup: dict[str, Any]) -> None:
        self.log, self.path = log, ""
        self.suffix = ""  # of the names of logs to come
        self._folder, self._setup = folder, msgspec.json.encode(setup)
        self._open, self._flights = False, 0
        self._close_at = self._clock_due = -math.inf

    def follow(self, now: float, phase: int, wires: Wires) -> None:
        log, px4 = self.log, wires.px4
        if phase != _PREFLIGHT:
            if not self._open or self._close_at < math.inf:
                self._begin(now, wires)
        elif self._close_at == math.inf:
            self._close_at = now + _AFTERWARDS
        elif self._open and now >= self._close_at:
            self._open = False
            log.end()
        if self._open:
            log.record("arm", now, wires.servos.status)
            if now >= self._clock_due:
                self._clock_due = now + 1.0
                log.note("clock", now, {"px4_offset": px4.clock_offset})
                for text in px4.take_messages():
                    log.say(now, f"PX4: {text}")

    def _begin(self, now: float, wires: Wires) -> None:
        if self._open:
            self.log.end()
        self._open, self._close_at, self._flights = True, math.inf, self._flights + 1
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        self.path = f"{self._folder}/{stamp}-{self._flights}{self.suffix}.mcap"
        self.log.begin(self.path)
        self.log.note("setup", now, self._setup)
        self.log.note("px4_parameters", now, wires.px4.parameters)
