"""The servos' serial line. `send` and `receive` never wait; the rest is for use on the ground."""

import errno
import os
import select
import time
from collections.abc import Iterator
from contextlib import suppress

import serial

from arm.protocol import (
    ALERT,
    BROADCAST,
    Decoder,
    Instruction,
    Packet,
    Refusal,
    addressed,
    encode,
    sync_write,
)
from arm.registers import Register
from common.errors import InputError
from common.terminal import read_waiting

_PATIENCE = 1.0  # s; a servo answers in 1 ms, but a busy computer may be slow to pass that on
_ATTEMPTS = 2
_EEPROM_TIME = 0.2  # s
_OPEN_REMEDIES = {
    errno.EACCES: "permission denied; add this user to the dialout group",
    errno.EWOULDBLOCK: "another program has it; stop the flight service first",
    errno.ENOENT: "no such device; plug the adapter in, and look in /dev/serial/by-id",
}
_REFUSALS = {refusal.value: refusal.name.lower().replace("_", " ") for refusal in Refusal}


class Bus:
    def __init__(self, port: str, baud: int) -> None:
        try:
            self._serial = serial.Serial(port, baud, timeout=0, exclusive=True)
        except serial.SerialException as error:
            remedy = _OPEN_REMEDIES.get(error.errno or 0, "not a serial port; check the path")
            raise InputError(f"servo port {port}: {remedy}") from None
        with suppress(ValueError):  # only USB adapters have the timer that this sets to 1 ms
            self._serial.set_low_latency_mode(True)
        self._file = self._serial.fileno()
        self._decoder = Decoder()

    def send(self, packets: bytes) -> None:
        """What a full or unplugged line does not take is lost, and shows as silence."""
        try:  # noqa: SIM105 (`suppress` costs a microsecond of each tick)
            os.write(self._file, packets)
        except OSError:
            pass

    def receive(self) -> list[Packet]:
        try:
            return self._decoder.feed(read_waiting(self._file, 1024))
        except OSError:
            return []

    def ping_all(self, wait: float) -> list[int]:
        """Return the IDs that answer within `wait` seconds. Each waits 3 ms for every lower ID."""
        self.send(encode(BROADCAST, bytes([Instruction.PING])))
        return sorted({who for who, _ in self._replies_within(wait)})

    def read(self, servo_id: int, register: Register) -> int:
        request = addressed(Instruction.READ, register.address, register.size)
        return register.unpack(self._ask(servo_id, request, register.size))

    def write(self, servo_id: int, register: Register, value: int) -> None:
        address = register.address.to_bytes(2, "little")
        self._ask(servo_id, bytes([Instruction.WRITE]) + address + register.pack(value), 0)

    def write_unanswered(self, servo_id: int, register: Register, value: int) -> None:
        """For the ID and the baud rate, which change how an answer would come."""
        self.send(sync_write(register, [servo_id], [value]))
        time.sleep(_EEPROM_TIME)

    def close(self) -> None:
        self._serial.close()

    def _ask(self, servo_id: int, request: bytes, size: int) -> bytes:
        for _ in range(_ATTEMPTS):
            self.receive()  # late answers to something else
            self.send(encode(servo_id, request))
            for who, body in self._replies_within(_PATIENCE):
                if who != servo_id or len(body) < 2:
                    continue
                if refusal := body[1] & ~ALERT:
                    raise InputError(
                        f"servo {servo_id} refused a request for address {request[1]} "
                        f"({_REFUSALS.get(refusal, refusal)}); check its model and firmware"
                    )
                if len(body) == 2 + size:
                    return body[2:]
        raise InputError(
            f"servo {servo_id} does not answer on {self._serial.port}; "
            "check its power and cable, and find its ID and baud rate with `arm scan`"
        )

    def _replies_within(self, seconds: float) -> Iterator[Packet]:
        """It looks once more after the deadline, in case this process was the one held up."""
        deadline, left = time.monotonic() + seconds, seconds
        while left > 0.0:
            left = max(deadline - time.monotonic(), 0.0)
            select.select([self._file], [], [], left)
            yield from (reply for reply in self.receive() if reply[1][0] == Instruction.STATUS)
