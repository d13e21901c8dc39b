"""Reads a serial port without holding up a real-time thread."""

import fcntl
import os
import termios

_NONE = bytes(4)


def read_waiting(file: int, most: int) -> bytes:
    """Return the bytes that have come. Raises OSError if the device has gone.

    Even a non-blocking read of an empty terminal waits for the kernel worker that fills it. That
    has ordinary priority, and on a busy computer has held a real-time thread up for 7 ms. Any other
    thread is better off waiting, as it then gets all that was sent before it asked.
    """
    real_time = os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK == os.SCHED_FIFO
    if real_time and fcntl.ioctl(file, termios.FIONREAD, _NONE) == _NONE:
        return b""
    return os.read(file, most)
