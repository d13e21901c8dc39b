"""The control loop: wait, read, tick, send. All else comes after the outputs, and never waits."""

import math
import os
import time
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from common.records import Array
from common.rotations import IDENTITY
from common.vectors import ZERO
from flight.reference import Purpose
from flight.sample import Sample
from flight.service.clocks import Clock, SteppedClock
from flight.service.exchange import Memory, cycle
from flight.service.handover import Handover
from flight.service.messages import MANOEUVRE_NOTICE, NOTICE, Channel, Report, Say
from flight.service.recorder import Recorder
from flight.service.stopwatch import Stopwatch
from flight.service.system import Privileges
from flight.service.wires import Wires
from flight.state import Parameters
from flight.supervisor import Phase
from flight.tick import initial_state

_NO_POSE = math.nan, ZERO, IDENTITY
_BATCH = 4  # samples in a message
_REPORT_EVERY = 40  # ticks
_GIVE_UP = 5.0  # s without PX4, after which a service that is told to stop no longer waits


class ControlLoop:
    def __init__(
        self,
        parameters: Parameters,
        wires: Wires,
        operator: Channel,
        recorder: Recorder,
        stopwatch: Stopwatch,
    ) -> None:
        self.wires, self.operator = wires, operator
        self.recorder, self._stopwatch, self.privileges = recorder, stopwatch, Privileges()
        self.stopping = False  # land, then return
        state = initial_state(parameters, Phase.PREFLIGHT)
        # A service that restarts in the air must not drop what the gripper holds.
        midway = (parameters.finger_open + parameters.finger_closed) / 2
        state.gripping.closed = wires.servos.finger_goal < midway
        memories = Memory.table([Memory.new(parameters=parameters, state=state)])
        memory, self._samples = memories[0], np.asarray(Sample.table(_BATCH))
        self._records = parameters, memory.state, memory.inputs, memory.plan, memory.command
        self._state, self._inputs, self._command = memory.state, memory.inputs, memory.command
        fields, px4_status = np.asarray(memories), cast(Any, wires.px4.status).base
        self._plan, self._plan_bytes = memory.plan, _bytes_of(fields["plan"])
        self.handover = Handover(*map(_bytes_of, (fields["state"], fields["command"], px4_status)))
        drivers = _as_table(wires.px4.status), _as_table(wires.servos.status)
        self._tables: tuple[Any, Any, Any, Any] = (memories, *drivers, self._samples)
        self._hold = self._land = False
        self._unannounced: float | None = None  # when the plan begins, until the operator knows
        self._phase, self._ticks = Phase.PREFLIGHT.value, 0
        cycle(memories.copy(), *self._tables[1:], 0.0, False, False, *_NO_POSE)  # to compile it

    def run(self, clock: Clock, after_tick: Callable[[], None]) -> None:
        """Return when told to stop, once that is safe, or when a stepped clock ends."""
        stepped, stopwatch = isinstance(clock, SteppedClock), self._stopwatch
        while (now := clock.wait()) is not None:
            woke = time.monotonic()
            self._cycle(now)
            sent = time.monotonic()
            after_tick()
            self._housekeep(now, stepped)
            if not stepped and stopwatch.add(clock.late, sent - woke, time.monotonic() - woke):
                self.recorder.log.say(now, "the loop missed a deadline", "warning")
            if self.stopping and self._ticks % _BATCH == 0 and self._may_stop():
                return

    def was_armed(self) -> bool:
        """Return whether the vehicle was, when the process that runs this loop last saved it."""
        self.handover.restore()
        return self._state.phase != Phase.PREFLIGHT

    def resume(self) -> None:
        """Prepare to go on from that process's last tick, and to land."""
        self.handover.restore()
        self.wires.px4.resume()
        self.wires.servos.resume(self._state.last_tick, self._command.joints, self._command.finger)
        self.recorder.suffix = "-standby"
        self.stopping = self._inputs.relieved = True

    def _cycle(self, now: float) -> None:
        wires = self.wires
        wires.px4.poll(now)
        wires.servos.poll(now)
        pose = wires.mocap.poll(now)
        self._phase, request, rates, thrust, joints, finger, exposed, p_WB, q_WB = cycle(
            *self._tables, now, self._hold, self._land or self.stopping, *(pose or _NO_POSE)
        )
        if pose:
            wires.px4.send_pose(now, exposed, p_WB, q_WB)
        wires.command_px4(request, rates, thrust)
        wires.servos.command(now, joints, finger)

    def _housekeep(self, now: float, stepped: bool) -> None:
        self._hold = self._land = False
        self.recorder.follow(now, self._phase, self.wires)
        self.recorder.log.tick(*self._records)
        self._ticks += 1
        if self._ticks % _REPORT_EVERY == 1:
            self.operator.send(Say.REPORT, self._report(now))
        if self._ticks % _BATCH == 0:
            self.operator.send(Say.SAMPLES, self._samples.tobytes(), self.wires.mocap.others())
            while stepped and self._obey(now, wait=True) not in (Say.STEP, None):
                pass
        elif not stepped:
            self._obey(now, wait=False)

    def _obey(self, now: float, wait: bool) -> int | None:
        """Carry out the operator's next order, if there is one, and return its kind."""
        message = self.operator.receive(wait)
        if self.operator.closed:
            self.stopping = self._inputs.unattended = True
        match message:
            case Say.PLAN, plan:
                self._plan_bytes[:] = plan
                notice = MANOEUVRE_NOTICE if self._plan.purpose == Purpose.MANOEUVRE else NOTICE
                self._plan.begins = self._unannounced = now + notice
            # Any later, and the commands would jump; after a stop, it would undo the stop.
            case Say.REVISION, plan, deadline if now <= deadline and self._phase == Phase.EXECUTE:
                self._plan_bytes[:] = plan
            case (Say.HOLD,):
                self._hold = True
            case (Say.LAND,):
                self._land = True
            case Say.NOTE, topic, data:
                self.recorder.log.note(topic, now, data)
            case Say.TEXT, text, level:
                self.recorder.log.say(now, text, level)
        if self._unannounced is not None and self.operator.send(Say.OFFERED, self._unannounced):
            self._unannounced = None
        return message[0] if message else None

    def _report(self, now: float) -> Report:
        px4, mocap, log = self.wires.px4, self.wires.mocap, self.recorder.log
        return Report(
            px4.snapshot(now),
            px4.failure,
            self.wires.servos.status,
            mocap.problem(now),
            (mocap.accepted, mocap.rejected),
            self.recorder.path,
            log.failure,
            log.pid,
            os.getpid(),
            self.privileges,
        )

    def _may_stop(self) -> bool:
        """While someone else flies, PX4 still depends on the poses that the service passes on."""
        return self._phase == Phase.PREFLIGHT or self._inputs.autopilot.silence > _GIVE_UP


def _bytes_of(table: Array) -> memoryview:
    return table.view(np.uint8).data


def _as_table(record: Any) -> Array:
    """Return a one-row table that shares the record's memory."""
    return np.frombuffer(record.data, record.dtype)
