"""Four Dynamixel servos on a pseudo-terminal. The caller supplies the physics and the clock."""

import os
import select
import struct
import termios
import threading
import time
import tty
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from arm import registers as reg
from arm.emulated_servo import EmulatedServo
from arm.protocol import BROADCAST, Decoder, Instruction
from arm.settings import GRIPPER, NOMINAL_CALIBRATION, ArmCalibration
from common.vehicle import Vehicle

_XL430, _XC330 = 1060, 1220
_SPEEDS = {code: getattr(termios, f"B{baud}") for code, baud in enumerate(reg.BAUD_RATES)}


class EmulatedServos:
    """`calibration` is the truth about how the horns are fitted."""

    def __init__(
        self,
        vehicle: Vehicle,
        calibration: ArmCalibration = NOMINAL_CALIBRATION,
        ids: tuple[int, int, int, int] = (1, 2, 3, 4),
    ) -> None:
        self._calibration = calibration
        self.servos: list[EmulatedServo] = []
        for index, servo_id in enumerate(ids):
            motor = vehicle.gripper.servo if index == GRIPPER else vehicle.arm.servo
            stall_ticks = abs(calibration.slopes[index]) * motor.stall_torque / motor.stiffness
            model = _XC330 if index == GRIPPER else _XL430
            self.servos.append(EmulatedServo(servo_id, model, stall_ticks))
        self.sense((0.0, 0.0, 0.0), 0.0)
        self._decoder = Decoder()
        # Holding the far end open as well lets clients come and go.
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)

    def sense(self, joints: Iterable[float], finger: float) -> None:
        """Tell the servos their true angles."""
        for index, angle in enumerate((*joints, finger)):
            self.servos[index].put(reg.POSITION, self._calibration.ticks(index, angle))

    @property
    def goals(self) -> tuple[float, ...]:
        """The angle that each servo pulls toward. One without torque gives where it stands."""
        return tuple(self._calibration.angle(i, s.target) for i, s in enumerate(self.servos))

    @property
    def powered(self) -> tuple[bool, ...]:
        return tuple(bool(servo.get(reg.TORQUE)) for servo in self.servos)

    def silence(self, index: int, silent: bool = True) -> None:
        """Cut a servo's data wire, or mend it."""
        self.servos[index].connected = not silent

    def overload(self, index: int) -> None:
        self.servos[index].shut_down(reg.OVERLOAD)

    def serve(self, now: float) -> None:
        """Answer whatever is waiting."""
        for servo in self.servos:
            servo.check_watchdog(now)
        with suppress(BlockingIOError):
            for servo_id, body in self._decoder.feed(os.read(self._near, 4096)):
                if replies := b"".join(self._obey(now, servo_id, body)):
                    os.write(self._near, replies)

    @contextmanager
    def running(self, follow: bool = True) -> Iterator[None]:
        """Serve from a thread on the real clock. With `follow`, servos jump to their goals."""
        stop = threading.Event()

        def serve() -> None:
            while not stop.is_set():
                select.select([self._near], [], [], 0.01)
                self.serve(time.monotonic())
                for servo in self.servos:
                    if follow and servo.get(reg.TORQUE):
                        servo.put(reg.POSITION, servo.target)

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def fileno(self) -> int:
        return self._near

    def close(self) -> None:
        os.close(self._near)
        os.close(self._far)

    def _obey(self, now: float, servo_id: int, body: bytes) -> Iterator[bytes]:
        speed = termios.tcgetattr(self._far)[tty.OSPEED]
        listening = {
            servo.get(reg.ID): servo
            for servo in self.servos
            if servo.connected and _SPEEDS.get(servo.get(reg.BAUD)) == speed
        }
        for servo in listening.values():
            servo.last_packet = now
        if servo_id in listening:
            yield listening[servo_id].answer(body)
        elif servo_id != BROADCAST:
            return
        elif body[0] in (Instruction.SYNC_READ, Instruction.SYNC_WRITE) and len(body) >= 5:
            address, size = struct.unpack_from("<HH", body, 1)
            if body[0] == Instruction.SYNC_WRITE:
                for at in range(5, len(body) - size, 1 + size):
                    if body[at] in listening:
                        listening[body[at]].write(address, body[at + 1 : at + 1 + size])
                return
            for asked in body[5:]:
                if asked not in listening:
                    return  # those after it wait for its reply in vain
                yield listening[asked].read(address, size)
        else:
            replies = [listening[who].answer(body) for who in sorted(listening)]
            yield from replies if body[0] == Instruction.PING else ()
