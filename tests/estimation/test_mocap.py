import math
import random
import socket
from contextlib import closing, contextmanager
from functools import partial

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from common.errors import InputError
from estimation.mocap import MocapSettings, open_mocap
from estimation.mocap_servers import NatNetServer, VrpnServer
from estimation.natnet import NatNetParser
from estimation.vrpn import VrpnParser

NAMES = ["osprey", "can"]
LEVEL, TURNED = (1.0, 0.0, 0.0, 0.0), (0.5, 0.1, -0.7, 0.5)
NATNET_VERSIONS = [(3, 0), (4, 0), (4, 1), (4, 2)]
SERVERS = {"vrpn": VrpnServer} | {
    f"natnet{version}": partial(NatNetServer, version=version) for version in NATNET_VERSIONS
}
SEEDED = settings(derandomize=True, deadline=None, max_examples=60)


class Room:
    """A server and a reader, on a stepped clock."""

    def __init__(self, server, **changes):
        self.server, self.now, self.rng = server, 100.0, random.Random(0)
        chosen = msgspec.structs.replace(server.settings("osprey"), **changes)
        self.reader = open_mocap(chosen, stepped=True)

    def step(self, p=(1, 2, 3), q=LEVEL, noise=1e-5, lag=0.0, names=NAMES):
        self.now += 0.01
        p = [x + self.rng.gauss(0, noise) for x in p]
        self.server.publish(self.now - 50.0 - lag, dict.fromkeys(names, (p, q)))
        return self.reader.poll(self.now)

    def run(self, steps, **frame):
        return [self.step(**frame) for _ in range(steps)]


@contextmanager
def connected(kind, **changes):
    room = Room(SERVERS[kind](NAMES), **changes)
    with closing(room.reader):
        room.run(5)
        yield room
    room.server.close()


@pytest.fixture(params=["vrpn", "natnet(4, 1)"])
def room(request):
    with connected(request.param) as room:
        yield room


@pytest.mark.parametrize("kind", SERVERS)
def test_bodies_come_through_by_name(kind):
    with connected(kind) as room:
        pose = room.step(q=TURNED)
        assert (pose.arrived, *pose.p, *pose.q) == pytest.approx((room.now, 1, 2, 3, *TURNED), 1e-4)
        assert room.reader.poll(room.now) is None
        assert room.reader.latest("can").p == pose.p
        assert (room.reader.names(), room.reader.problem(room.now)) == (["can", "osprey"], "")


def test_a_y_up_room_in_millimetres_is_converted():
    with connected("vrpn", axes=("x", "-z", "y"), scale=0.001) as room:
        pose = room.step(p=(1000, 2000, 3000), q=TURNED)
    to_world = Rotation.from_euler("x", 90, degrees=True)
    expected = to_world * Rotation.from_quat(TURNED, scalar_first=True) * to_world.inv()
    assert pose.p == pytest.approx((1, -3, 2))
    assert Rotation.from_quat(pose.q, scalar_first=True).approx_equal(expected)


@pytest.mark.parametrize("axes", [("x", "z", "y"), ("x", "x", "z"), ("-x", "y", "z")])
def test_axes_that_mirror_the_room_are_refused(axes):
    with pytest.raises(InputError, match="mirrors"):
        MocapSettings(protocol="vrpn", host="127.0.0.1", vehicle="osprey", axes=axes)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ({"noise": 0.0}, "frozen"),
        ({"p": (math.nan, 0, 0)}, "invalid"),
        ({"q": (0, 0, 0, 0)}, "invalid"),
        ({"names": ["can"]}, "not tracked"),
    ],
)
def test_bad_poses_are_dropped_and_explained(room, frame, cause):
    assert not any(room.run(40, **frame)[1:])
    assert cause in room.reader.problem(room.now)
    assert room.step()


def test_poses_held_up_on_the_way_are_backdated_or_dropped(room):
    room.now += 0.03
    assert room.step(lag=0.03).arrived == pytest.approx(room.now - 0.03, abs=1e-5)
    room.now += 0.2
    assert not any(room.run(50, lag=0.2))
    assert "arrive late" in room.reader.problem(room.now)
    assert room.step().arrived == pytest.approx(room.now)


def test_a_server_clock_that_is_set_back_costs_two_poses(room):
    assert [bool(pose) for pose in room.run(4, lag=30.0)] == [False, False, True, True]


def test_a_server_that_does_not_stamp_its_reports_is_believed(room):
    poses = [room.step(lag=room.now + 0.01 - 50.0) for _ in range(30)]
    assert all(poses[2:])


def test_a_hidden_object_keeps_its_last_pose_and_is_no_problem(room):
    seen = room.reader.latest("can")
    assert all(room.run(150, names=["osprey"]))
    assert (room.reader.latest("can"), room.reader.problem(room.now)) == (seen, "")


@pytest.mark.parametrize("kind", ["vrpn", "natnet(4, 1)"])
def test_a_misspelt_name_lists_the_bodies(kind):
    with connected(kind, vehicle="ospray") as room:
        for _ in range(120):
            room.step()
            assert "did you mean 'osprey'" in room.reader.problem(room.now)


def test_a_server_that_stops_is_named_and_found_again(room):
    room.server.close()
    for _ in range(300):
        room.now += 0.01
        assert room.reader.poll(room.now) is None
    assert "does not answer" in room.reader.problem(room.now)
    room.server = type(room.server)(NAMES[::-1], room.server.port)
    assert room.run(110)[-1]


def test_a_lost_greeting_is_soon_repeated():
    with socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        deaf.setblocking(False)
        chosen = MocapSettings("natnet", "127.0.0.1", "osprey", deaf.getsockname()[1])
        with closing(open_mocap(chosen, stepped=True)) as reader:
            for now in (0.0, 0.1, 0.15):
                reader.poll(now)
        assert deaf.recv(512) == deaf.recv(512)


def test_a_server_that_says_it_multicasts_is_told_not_to():
    with connected("natnet(4, 1)") as room:
        room.server.send(room.server.info(multicast=True))
        room.run(30, names=[])
        assert "Unicast" in room.reader.problem(room.now)


def damaged(data, draw):
    data = bytearray(data)
    for at, junk in draw(st.lists(st.tuples(st.integers(0, 400), st.binary(max_size=6)))):
        data[at % len(data) : at % len(data) + len(junk)] = junk
    return bytes(data[: draw(st.none() | st.integers(0, len(data)))])


@pytest.mark.parametrize("kind", SERVERS)
@SEEDED
@given(st.data())
def test_poses_flow_again_after_any_bytes(kind, data):
    with connected(kind) as room:
        server = room.server
        real = [server.frame(50.0, {"osprey": (1, 2, 3, 0, 0, 0, 1)})]
        real += [server.greeting()] if kind == "vrpn" else [server.info(), server.descriptions()]
        for _ in range(3):
            server.send(damaged(data.draw(st.sampled_from(real)), data.draw))
            server.send(data.draw(st.binary(max_size=80)))
        room.run(420 if kind == "vrpn" else 120)
        assert room.step(p=(4, 5, 6)).p == pytest.approx((4, 5, 6), abs=1e-3)


@SEEDED
@given(st.integers(1, 100))
def test_vrpn_reports_come_through_however_the_stream_is_cut(size):
    with closing(VrpnServer(NAMES)) as server:
        values = (1, 2, 3, 0, 0, 0, 1)
        stream = server.greeting() + server.frame(7.5, dict.fromkeys(NAMES, values))
    parser = VrpnParser()
    reports = [r for at in range(0, len(stream), size) for r in parser.feed(stream[at : at + size])]
    assert reports == [(name, 7.5, values) for name in NAMES]


@pytest.mark.parametrize("version", NATNET_VERSIONS)
@SEEDED
@given(st.data())
def test_the_next_natnet_frame_is_read_after_a_damaged_one(version, data):
    parser, values = NatNetParser(), (1, 2, 3, 0, 0, 0, 1)
    with closing(NatNetServer(NAMES, version=version)) as server:
        parser.feed(server.info())
        parser.feed(server.descriptions())
        frame = server.frame(7.5, {"can": values})
    parser.feed(frame[:2] + damaged(frame[2:], data.draw))
    assert parser.feed(frame) == [("can", 7.5, values)]
