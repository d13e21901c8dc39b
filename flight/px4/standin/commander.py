"""PX4's modes, arming, failsafes and land detector, as its source and a recording show them."""

import math

from common.vectors import Vec3
from flight.px4.parameters import KILL_SWITCH, OFFBOARD_BIT, STICK_OVERRIDE, Values
from flight.px4.status import STICK_MODES, Mode

_IDLE_THRUST = 0.09  # any more counts as take-off
_LANDING_TIME = 1.0  # s
_IDLE_DISARM, _KILL_DISARM = 11.0, 5.0  # s
_CRITICAL_BATTERY = 0.07
_RC_EXCEPT_OFFBOARD = 4  # a bit of COM_RCL_EXCEPT
_OFFBOARD_LOSS = {0: Mode.POSITION, 1: Mode.ALTITUDE, 2: Mode.STABILIZED, 5: Mode.HOLD}


class Commander:
    def __init__(self, parameters: Values) -> None:
        self.mode = self.intended = Mode.HOLD
        self.armed = self.failsafe = self.killed = False
        self.landed = True
        self.setpoint_heard = -math.inf
        self._parameters = parameters
        self._now = self._armed_at = self._unkilled_at = self._moving_at = self._flying_at = 0.0
        self._flown = False

    @property
    def has_signal(self) -> bool:
        return self._now - self.setpoint_heard < self._parameters["COM_OF_LOSS_T"]

    def set_mode(self, mode: Mode) -> bool:
        """Disarmed, any mode is accepted, and arming fails instead."""
        if self.armed and mode == Mode.OFFBOARD and not self.has_signal:
            return False
        self.intended = mode
        self.mode = self.mode if self.failsafe else mode
        return True

    def arm(self) -> str:
        """Return why not, or nothing."""
        if self.killed:
            return "Kill switch engaged"
        if self.intended == Mode.OFFBOARD and not self.has_signal:
            return "No offboard signal"
        if self.intended == Mode.LAND:
            return "Mode not suitable for arming"
        if not self.armed:
            self.armed, self._armed_at, self._flown = True, self._now, False
        return ""

    def disarm(self, force: bool) -> bool:
        self.armed &= not (self.landed or force)
        return not self.armed

    def move_sticks(self) -> None:
        needed = OFFBOARD_BIT if self.mode == Mode.OFFBOARD else 1
        overrides = int(self._parameters[STICK_OVERRIDE]) & needed
        if self.armed and overrides and self.mode not in STICK_MODES:
            self.intended = Mode.POSITION

    def switch_kill(self, engaged: bool) -> None:
        self.killed = engaged and self._parameters[KILL_SWITCH] > 0

    def update(self, now: float, rc_live: bool, battery: float) -> None:
        self._now, parameters = now, self._parameters
        if not self.killed:
            self._unkilled_at = now
        idle = now - self._flying_at if self._flown else now - self._armed_at
        limit = parameters["COM_DISARM_LAND"] if self._flown else _IDLE_DISARM
        if (self.landed and idle > limit) or now - self._unkilled_at > _KILL_DISARM:
            self.armed = False
        action = None
        if self.armed and self.intended == Mode.OFFBOARD and not self.has_signal:
            action = _OFFBOARD_LOSS.get(int(parameters["COM_OBL_RC_ACT"]), Mode.LAND)
        drained = battery < _CRITICAL_BATTERY and parameters["COM_LOW_BAT_ACT"] > 0
        excused = (
            self.intended == Mode.OFFBOARD
            and int(parameters["COM_RCL_EXCEPT"]) & _RC_EXCEPT_OFFBOARD
        )
        unpiloted = not (rc_live or excused) and parameters["NAV_RCL_ACT"] == 3
        if self.armed and (drained or unpiloted):
            action = Mode.LAND
        # The intention stays, which is why Offboard resumes by itself when setpoints return.
        self.failsafe, self.mode = action is not None, action or self.intended

    def detect_landing(self, thrust: float, v_WB: Vec3, w_WB_B: Vec3) -> None:
        still = abs(v_WB[2]) < 0.25 and math.hypot(v_WB[0], v_WB[1]) < 1.5
        level = math.hypot(w_WB_B[0], w_WB_B[1]) < math.radians(20)
        if not self.armed:
            self.landed = True
        elif thrust > _IDLE_THRUST or not (self.landed or (still and level)):
            self.landed, self._flown, self._moving_at = False, True, self._now
        elif self._now - self._moving_at > _LANDING_TIME:
            self.landed = True
        if not self.landed:
            self._flying_at = self._now
