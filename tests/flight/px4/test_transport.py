import os
import socket
from contextlib import closing

import pytest

from common.errors import InputError
from common.vehicle import load_vehicle
from flight.px4.link import Px4Link
from flight.px4.standin import StandIn
from flight.px4.transport import Px4Settings, SerialPort, UdpClient, UdpServer, open_transport


def terminal(link_path):
    near, far = os.openpty()
    link_path.unlink(missing_ok=True)
    link_path.symlink_to(os.ttyname(far))
    os.close(far)
    return near


def test_the_link_works_over_udp():
    with closing(StandIn(load_vehicle())) as px4, closing(Px4Link(px4.settings)) as link:
        for tick in range(400):
            px4.step(tick * 0.005)
            link.poll(tick * 0.005)
            link.flush()
        assert (link.status.connected, link.version) == (True, "1.14.0")


def test_udp_takes_nothing_from_other_senders():
    with closing(UdpServer()) as px4, closing(open_transport(px4.settings)) as ours:
        with socket.socket(type=socket.SOCK_DGRAM) as stranger:
            stranger.sendto(b"stray", ours._socket.getsockname())
        ours.write(b"hello")
        assert px4.read() == b"hello"
        px4.write(b"answer")
        assert ours.read() == b"answer"


def test_udp_outlives_its_peer():
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.bind(("127.0.0.1", 0))
        ours = UdpClient(peer.getsockname(), 0)
    with closing(ours):
        ours.write(b"anyone?")
        assert ours.read() == b""


def test_a_serial_port_never_blocks_and_returns_after_being_unplugged(tmp_path):
    near = terminal(tmp_path / "tty")
    with closing(SerialPort(str(tmp_path / "tty"), 921_600)) as port:
        assert port.read() == b""
        for _ in range(100):
            port.write(bytes(4096))  # far more than it holds
        os.close(near)
        port.write(b"anyone?")
        assert port.read() == b""
        near = terminal(tmp_path / "tty")
        for _ in range(100):
            port.read()
        port.write(b"back")
        assert os.read(near, 10) == b"back"
        os.write(near, b"hello")
        assert port.read() == b"hello"
    os.close(near)


def test_a_standby_follows_a_replugged_port_and_leaves_it_free_to_be_locked(tmp_path):
    near = terminal(tmp_path / "tty")
    with closing(SerialPort(str(tmp_path / "tty"), 921_600)) as standby:
        os.close(near)
        standby.stand_by()
        near = terminal(tmp_path / "tty")
        standby.stand_by()
        with closing(SerialPort(str(tmp_path / "tty"), 921_600)):
            standby.write(b"mine")
            assert os.read(near, 10) == b"mine"
    os.close(near)


@pytest.mark.parametrize("port", ["tcp://127.0.0.1:1", "udp://127.0.0.1", "udp://127.0.0.1:x"])
def test_a_bad_address_is_explained(port):
    with pytest.raises(InputError, match="expected a serial device or udp://HOST:PORT"):
        open_transport(Px4Settings(port=port))


def test_a_missing_device_is_explained(tmp_path):
    with pytest.raises(InputError, match="check the cable"):
        open_transport(Px4Settings(port=str(tmp_path / "ttyACM9")))
