"""The HITL port, against a scripted board on a pseudo-terminal."""

import os
import select
from contextlib import closing

import pytest

from common.errors import InputError
from common.vectors import ZERO
from flight.px4 import messages
from flight.px4.messages import Reader, Writer
from sim.rig.hil import STOPPED, HitlBoard


class Board:
    def __init__(self):
        self.near, self.far = os.openpty()
        self.port = HitlBoard(os.ttyname(self.far), seed=0)

    def send(self, kind, **fields):
        writer = Writer(1, 1)
        writer.add(kind, **fields)
        os.write(self.near, data := writer.take())
        return data

    def received(self):
        return os.read(self.near, 4096) if select.select([self.near], [], [], 0)[0] else b""

    def sense(self, now):
        return self.port.sense(now, None, (1.0, 2.0, 9.0), ZERO)

    def close(self):
        self.port.close()
        os.close(self.near)
        os.close(self.far)


@pytest.fixture
def board():
    with closing(Board()) as board:
        yield board


def test_a_board_that_is_not_in_hitl_hears_nothing_of_the_service(board):
    board.port.receive(0.0, None, b"arm")
    assert board.received() == b""
    board.send(messages.HEARTBEAT, autopilot=12)
    with pytest.raises(InputError, match="set SYS_HITL"):
        board.sense(0.0)


def test_sensors_go_in_and_motors_come_out_while_the_service_shares_the_port(board):
    heartbeat = board.send(messages.HEARTBEAT, autopilot=12, base_mode=32)
    assert board.sense(0.0) == heartbeat
    board.port.receive(0.0, None, b"arm")
    assert board.received() == b"arm"
    controls = {f"controls_{i}": (i + 1) / 8 for i in range(4)}
    board.send(messages.HIL_ACTUATOR_CONTROLS, mode=128, **controls)
    board.sense(0.005)
    (sample,) = Reader().feed(board.received())
    assert (sample.message.xacc, sample.message.yacc, sample.message.zacc) == (1, -2, -9)
    assert board.port.motors == (3 / 8, 2 / 8, 4 / 8, 1 / 8)
    board.sense(1.0)
    assert board.port.motors == STOPPED
