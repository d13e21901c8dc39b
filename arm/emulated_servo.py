"""One servo's firmware, as far as a client can tell: its control table and the rules on it."""

import struct

from arm import registers as reg
from arm.protocol import ALERT, Instruction, Refusal, encode

_FACTORY = {
    reg.FIRMWARE: 46,
    reg.BAUD: reg.BAUD_RATES.index(1_000_000),
    reg.RETURN_DELAY: 250,
    reg.MODE: reg.POSITION_MODE,
    reg.CURRENT_LIMIT: 910,
    reg.MAX_POSITION: reg.TICKS_PER_TURN - 1,
    reg.VOLTAGE: 111,
    reg.TEMPERATURE: 35,
}
_TABLE_SIZE = reg.TEMPERATURE.address + 1
_WRITABLE_END = reg.GOAL_POSITION.address + reg.GOAL_POSITION.size


class EmulatedServo:
    def __init__(self, servo_id: int, model: int, stall_ticks: float) -> None:
        self.connected = True
        self.last_packet = 0.0
        self._stall_ticks = stall_ticks  # how far from its goal it pulls its hardest
        self._table = bytearray(_TABLE_SIZE)
        for register, value in {**_FACTORY, reg.MODEL: model, reg.ID: servo_id}.items():
            self.put(register, value)
        self.reboot()

    def get(self, register: reg.Register) -> int:
        return register.unpack(self._table, register.address)

    def put(self, register: reg.Register, value: int) -> None:
        struct.pack_into(register.code, self._table, register.address, value)

    @property
    def target(self) -> int:
        return self.get(reg.GOAL_POSITION if self.get(reg.TORQUE) else reg.POSITION)

    def reboot(self) -> None:
        """Start afresh, as after a dip in the supply: torque off, and no error to show for it."""
        self._table[reg.TORQUE.address : _WRITABLE_END] = bytes(_WRITABLE_END - reg.TORQUE.address)
        self.put(reg.GOAL_CURRENT, self.get(reg.CURRENT_LIMIT))

    def shut_down(self, errors: int) -> None:
        self.put(reg.HARDWARE_ERROR, errors)
        self.put(reg.TORQUE, 0)

    def check_watchdog(self, now: float) -> None:
        limit = self.get(reg.WATCHDOG) * reg.WATCHDOG_UNIT
        if 0 < limit < now - self.last_packet and self.get(reg.TORQUE):
            self.put(reg.WATCHDOG, reg.WATCHDOG_TRIPPED)
            self.put(reg.GOAL_POSITION, self.get(reg.POSITION))

    def answer(self, body: bytes) -> bytes:
        """Carry out an instruction, and return the reply."""
        address = int.from_bytes(body[1:3], "little")
        match body[0]:
            case Instruction.PING:
                return self._reply(0, bytes(self._table[:2]) + bytes([self.get(reg.FIRMWARE)]))
            case Instruction.READ:
                return self.read(address, int.from_bytes(body[3:5], "little"))
            case Instruction.WRITE:
                asked_as = self.get(reg.ID)
                return self._reply(self.write(address, body[3:]), servo_id=asked_as)
            case Instruction.REBOOT:
                self.reboot()
                return self._reply(0)
        return self._reply(Refusal.UNKNOWN_INSTRUCTION)

    def read(self, address: int, size: int) -> bytes:
        if address + size > _TABLE_SIZE:
            return self._reply(Refusal.NO_ACCESS)
        pull = (self.target - self.get(reg.POSITION)) / self._stall_ticks
        limited = self.get(reg.MODE) == reg.CURRENT_LIMITED_MODE
        full = self.get(reg.GOAL_CURRENT) if limited else reg.FULL_LOAD
        self.put(reg.CURRENT, round(abs(full) * min(max(pull, -1.0), 1.0)))
        return self._reply(0, bytes(self._table[address : address + size]))

    def write(self, address: int, data: bytes) -> int:
        """Return the Refusal, or 0."""
        end, torque = address + len(data), self.get(reg.TORQUE)
        first_writable = reg.TORQUE.address if torque else reg.ID.address
        if address < first_writable or end > _WRITABLE_END:
            return Refusal.NO_ACCESS
        if address <= reg.HARDWARE_ERROR.address < end:
            return Refusal.NO_ACCESS
        if address > reg.WATCHDOG.address and self.get(reg.WATCHDOG) == reg.WATCHDOG_TRIPPED:
            return Refusal.OUT_OF_RANGE
        if address == reg.GOAL_POSITION.address:
            if len(data) != reg.GOAL_POSITION.size:
                return Refusal.WRONG_LENGTH
            goal = reg.GOAL_POSITION.unpack(data)
            inside = self.get(reg.MIN_POSITION) <= goal <= self.get(reg.MAX_POSITION)
            if self.get(reg.MODE) == reg.POSITION_MODE and not inside:
                return Refusal.BEYOND_LIMIT
        self._table[address:end] = data
        if self.get(reg.HARDWARE_ERROR):
            self.put(reg.TORQUE, 0)
        elif self.get(reg.TORQUE) and not torque:
            self.put(reg.GOAL_POSITION, self.get(reg.POSITION))
        return 0

    def _reply(self, refusal: int, data: bytes = b"", servo_id: int | None = None) -> bytes:
        error = refusal | (ALERT if self.get(reg.HARDWARE_ERROR) else 0)
        sender = self.get(reg.ID) if servo_id is None else servo_id
        return encode(sender, bytes([Instruction.STATUS, error]) + data)
