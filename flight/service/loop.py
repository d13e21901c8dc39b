"""The control loop: wait, read, tick, send. All else comes after the outputs, and never waits."""

import time
from typing import Any

import numpy as np

from common.rotations import IDENTITY
from common.vectors import ZERO
from flight.reference import Purpose, Reference
from flight.service.clocks import DeadlineClock, SteppedClock
from flight.service.exchange import Sample, believed_pose, gather, gather_pose, scatter
from flight.service.messages import Channel, Report, Say
from flight.service.recorder import Recorder
from flight.service.stopwatch import Stopwatch
from flight.service.system import Privileges, Systemd
from flight.service.wires import Wires
from flight.signals import Command, Inputs
from flight.state import Parameters
from flight.supervisor import Phase
from flight.tick import initial_state, tick

_BATCH = 4  # samples in a message
_REPORT_EVERY = 40  # ticks
_NOTICE = 0.1  # s from the offer of a plan to its beginning
_UNFOLDING = 0.3  # s more, for the arm to leave its stowed position
_GIVE_UP = 5.0  # s without PX4, after which a service that is told to stop no longer waits


class ControlLoop:
    def __init__(
        self, parameters: Parameters, wires: Wires, operator: Channel, recorder: Recorder
    ) -> None:
        self.parameters, self.wires, self.operator = parameters, wires, operator
        self.recorder, self.systemd, self.privileges = recorder, Systemd(), Privileges()
        self.stopping = False  # land, then return
        self.state = initial_state(parameters, Phase.PREFLIGHT)
        # A service that restarts in the air must not drop what the gripper holds.
        midway = (parameters.finger_open + parameters.finger_closed) / 2
        self.state.gripping.closed = wires.servos.finger_goal < midway
        self.inputs, self.command = Inputs.new(), Command.new()
        plans: Any = Reference.table(1)
        self.plan, self._plan_bytes = plans[0], memoryview(plans.view(np.uint8))
        self._samples: Any = Sample.table(_BATCH)
        self._hold = self._land = False
        self._phase, self._ticks = Phase.PREFLIGHT.value, 0
        self._compile()

    def run(self, clock: DeadlineClock | SteppedClock, stopwatch: Stopwatch) -> None:
        """Return when told to stop, once that is safe, or when a stepped clock ends."""
        stepped = isinstance(clock, SteppedClock)
        while (now := clock.wait()) is not None:
            woke = time.monotonic()
            self._cycle(now)
            sent = time.monotonic()
            self._housekeep(now, stepped)
            stopwatch.add(clock.late, sent - woke, time.monotonic() - woke)
            if self.stopping and self._may_stop():
                return

    def _cycle(self, now: float) -> None:
        wires, state, inputs = self.wires, self.state, self.inputs
        wires.px4.poll(now)
        wires.servos.poll(now)
        pose = wires.mocap.poll(now)
        land = self._land or self.stopping
        gather(now, wires.px4.status, wires.servos.status, self._hold, land, inputs)
        if pose:
            gather_pose(pose.arrived, pose.p, pose.q, inputs)
        tick(self.parameters, state, inputs, self.plan, self.command)
        self._phase, request, rates, thrust, joints, finger = scatter(
            state, inputs, self.command, self._samples, self._ticks % _BATCH
        )
        if pose:
            wires.px4.send_pose(now, *believed_pose(self.parameters, state, inputs))
        wires.command_px4(request, rates, thrust)
        wires.servos.command(now, joints, finger)

    def _housekeep(self, now: float, stepped: bool) -> None:
        self._hold = self._land = False
        self.recorder.follow(now, self._phase, self.wires)
        self.recorder.log.tick(self.parameters, self.state, self.inputs, self.plan, self.command)
        self._ticks += 1
        if self._ticks % _REPORT_EVERY == 1:
            self.operator.send(Say.REPORT, self._report(now))
            self.systemd.notify("WATCHDOG=1\nEXTEND_TIMEOUT_USEC=5000000")
        if self._ticks % _BATCH == 0:
            self.operator.send(Say.SAMPLES, self._samples.tobytes())
            while stepped and self._obey(now, wait=True) not in (Say.STEP, None):
                pass
        elif not stepped:
            self._obey(now, wait=False)

    def _obey(self, now: float, wait: bool) -> int | None:
        """Carry out the operator's next order, if there is one, and return its kind."""
        message = self.operator.receive(wait)
        self.stopping |= self.operator.closed
        match message:
            case Say.PLAN, plan:
                self._plan_bytes[:] = plan
                unfolding = _UNFOLDING * (self.plan.purpose == Purpose.MANOEUVRE)
                self.plan.begins = begins = float(now + _NOTICE + unfolding)
                self.operator.send(Say.OFFERED, begins)
            case (Say.HOLD,):
                self._hold = True
            case (Say.LAND,):
                self._land = True
            case Say.NOTE, topic, data:
                self.recorder.log.note(topic, now, data)
            case Say.TEXT, text, level:
                self.recorder.log.say(now, text, level)
        return message[0] if message else None

    def _report(self, now: float) -> Report:
        px4, mocap, log = self.wires.px4, self.wires.mocap, self.recorder.log
        return Report(
            px4.snapshot(now),
            px4.failure,
            self.wires.servos.status,
            mocap.problem(now),
            (mocap.accepted, mocap.rejected),
            {name: mocap.latest(name) for name in mocap.names()},
            self.recorder.path,
            log.failure,
            log.pid,
            self.privileges,
        )

    def _may_stop(self) -> bool:
        """While someone else flies, PX4 still depends on the poses that the service passes on."""
        return self._phase == Phase.PREFLIGHT or self.inputs.autopilot.silence > _GIVE_UP

    def _compile(self) -> None:
        """Call every kernel once, on records that are then thrown away."""
        state, inputs, wires = initial_state(self.parameters), Inputs.new(), self.wires
        gather(0.0, wires.px4.status, wires.servos.status, False, False, inputs)
        gather_pose(0.0, ZERO, IDENTITY, inputs)
        tick(self.parameters, state, inputs, self.plan, self.command)
        scatter(state, inputs, self.command, self._samples, 0)
        believed_pose(self.parameters, state, inputs)
