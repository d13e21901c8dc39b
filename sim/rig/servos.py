"""Real servos in place of the emulated ones. The simulated arm copies what they report."""

import os
import select
import threading
import tty
from collections.abc import Iterable
from contextlib import suppress

import serial

from arm import registers
from arm.protocol import Decoder, Instruction
from arm.settings import ArmCalibration, ServoSettings
from common.errors import InputError


class RealServos:
    """Relays between the service, on `port`, and the bus, and reads the replies as they pass."""

    def __init__(self, settings: ServoSettings, calibration: ArmCalibration) -> None:
        try:
            self._bus = serial.Serial(settings.port, settings.baud, timeout=0, exclusive=True)
        except OSError as error:
            raise InputError(f"servos.port: {error}; check the cable and the name") from None
        self._ids, self._calibration = settings.ids, calibration
        self._measured: dict[int, float] = {}
        self._simulated: tuple[float, ...] = ()
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def sense(self, joints: Iterable[float], finger: float) -> None:
        self._simulated = *joints, finger

    @property
    def goals(self) -> tuple[float, ...]:
        return tuple(self._measured.get(i, angle) for i, angle in enumerate(self._simulated))

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        self._bus.close()
        os.close(self._near)
        os.close(self._far)

    def _relay(self) -> None:
        decoder = Decoder()
        with suppress(serial.SerialException):  # unplugged; the service will notice
            while not self._stop.is_set():
                ready = select.select([self._near, self._bus.fileno()], [], [], 0.1)[0]
                if self._near in ready:
                    self._bus.write(os.read(self._near, 4096))
                if replies := self._bus.read(4096):
                    with suppress(BlockingIOError):
                        os.write(self._near, replies)
                    for servo_id, body in decoder.feed(replies):
                        self._note(servo_id, body)

    def _note(self, servo_id: int, body: bytes) -> None:
        is_motion = body[0] == Instruction.STATUS and len(body) == 2 + registers.MOTION.size
        if is_motion and servo_id in self._ids:
            index, ticks = self._ids.index(servo_id), registers.MOTION.unpack_from(body, 2)[1]
            self._measured[index] = self._calibration.angle(index, ticks)
