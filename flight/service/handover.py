"""What the control loop knew at the end of its last tick, kept where the standby can read it."""

import mmap

_COUNTER = 8  # bytes


class Handover:
    """Copies `parts` to and from memory that a forked process shares.

    Saves go to two slots in turn, so a loop that dies in the middle of one leaves the other whole.
    """

    def __init__(self, *parts: memoryview) -> None:
        shared = memoryview(mmap.mmap(-1, _COUNTER + 2 * sum(map(len, parts))))
        self._saves, at = shared[:_COUNTER].cast("Q"), _COUNTER
        self._slots: tuple[list[tuple[memoryview, memoryview]], ...] = [], []
        for slot in self._slots:
            for part in parts:
                slot.append((part, shared[at : at + len(part)]))
                at += len(part)
        for part, copy in self._slots[0]:
            copy[:] = part

    @property
    def saves(self) -> int:
        return self._saves[0]

    def save(self) -> None:
        for part, copy in self._slots[(self._saves[0] + 1) % 2]:
            copy[:] = part
        self._saves[0] += 1

    def restore(self) -> None:
        for part, copy in self._slots[self._saves[0] % 2]:
            part[:] = copy
