"""The three things that the control loop reads and writes."""

from contextlib import ExitStack, closing

from arm.servos import Servos
from arm.settings import ArmCalibration
from common.vectors import Vec3
from common.vehicle import Vehicle
from estimation.mocap import open_mocap
from flight.px4.link import Px4Link
from flight.px4.status import Landed, Mode
from flight.service.config import ServiceConfig
from flight.signals import Request

_SILENT, _ARM, _DISARM = Request.SILENT.value, Request.ARM.value, Request.DISARM.value


class Wires(ExitStack):
    def __init__(
        self, config: ServiceConfig, vehicle: Vehicle, calibration: ArmCalibration
    ) -> None:
        super().__init__()
        with ExitStack() as opened:
            self.px4 = opened.enter_context(closing(Px4Link(config.px4)))
            self.servos = opened.enter_context(closing(Servos(config.servos, calibration, vehicle)))
            stepped = bool(config.stepped_clock)
            self.mocap = opened.enter_context(closing(open_mocap(config.mocap, stepped)))
            self.servos.start()
            self.push(opened.pop_all())
        self._request = _SILENT

    def command_px4(self, request: int, rates: Vec3, thrust: float) -> None:
        px4 = self.px4
        if request != self._request:
            self._request = request
            px4.cancel()
            if request == _ARM:  # once: if it is refused, only an operator asks again
                px4.request_mode(Mode.OFFBOARD)
                px4.request_armed(True)
        if request != _SILENT:
            px4.send_rates(rates, thrust)
        if request == _DISARM and not px4.pending and px4.status.landed == Landed.GROUND:
            px4.request_armed(False)
        px4.flush()
