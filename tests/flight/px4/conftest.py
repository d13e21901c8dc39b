import pytest

from common.rotations import about_z
from common.vectors import GRAVITY, ZERO
from common.vehicle import load_vehicle
from flight.px4.checks import check_px4
from flight.px4.link import Px4Link
from flight.px4.messages import Reader
from flight.px4.standin import StandIn
from flight.px4.status import Mode


class End:
    """One end of a cable in memory."""

    def __init__(self):
        self.waiting, self.sent, self.other = b"", b"", None
        self.tamper = lambda data: data

    def read(self):
        data, self.waiting = self.waiting, b""
        return data

    def write(self, data):
        self.sent += data
        self.other.waiting += self.tamper(data)

    def close(self):
        pass


class Pair:
    """The link and the stand-in, with a vehicle that stands still."""

    def __init__(self):
        self.vehicle = load_vehicle()
        self.ours, self.theirs = End(), End()
        self.ours.other, self.theirs.other = self.theirs, self.ours
        self.link, self.px4 = Px4Link(None, self.ours), StandIn(self.vehicle, self.theirs)
        self.p, self.q = (1.0, 2.0, 0.2), about_z(0.7)
        self.px4.sense(self.p, self.q, ZERO, (0.0, 0.0, GRAVITY), ZERO)
        self.now, self.thrust, self.posing = 100.0, None, True

    def run(self, seconds):
        for _ in range(round(seconds / 0.005)):
            self.now += 0.005
            self.px4.step(self.now)
            self.link.poll(self.now)
            if self.posing:
                self.link.send_pose(self.now, self.now - 0.01, self.p, self.q)
            if self.thrust is not None:
                self.link.send_rates(ZERO, self.thrust)
            self.link.flush()

    def take_off(self):
        self.thrust = 0.0
        self.link.request_mode(Mode.OFFBOARD)
        self.link.request_armed(True)
        self.run(0.6)
        self.thrust = 0.4
        self.run(0.2)

    def sent(self, kind):
        """Return the link's messages of this kind since the last call."""
        data, self.ours.sent = self.ours.sent, b""
        return [frame.message for frame in Reader().feed(data) if frame.kind is kind]

    def failures(self):
        checks = check_px4(self.link.snapshot(self.now), self.vehicle, self.p, self.q)
        assert all(check.ok or check.remedy for check in checks)
        return {check.name: check.detail for check in checks if not check.ok}


@pytest.fixture
def cold():
    return Pair()


@pytest.fixture
def pair(cold):
    cold.run(1.5)
    return cold
