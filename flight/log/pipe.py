"""What the control loop sends to the process that writes the log."""

import struct
from enum import IntEnum

FRAME = struct.Struct("<B31sdII")  # kind, topic, time, tick number, and the size of what follows


class Kind(IntEnum):
    LAYOUT = 0  # of a topic's records, as JSON
    BEGIN = 1  # a path
    END = 2
    RECORD = 3
    NOTE = 4  # JSON
    TEXT = 5  # the topic is its level
