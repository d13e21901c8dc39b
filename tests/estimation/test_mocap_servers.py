"""The emulated servers, as other people's clients see them, by unicast on the loopback."""

import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest

from estimation.mocap_servers import LOOPBACK, NatNetServer, VrpnServer

POSITION, WXYZ = (1.0, -2.0, 0.5), (0.5, 0.1, -0.7, 0.5)

# In a process of its own, because this client waits while holding the GIL.
VRPN_CLIENT = """
import sys, motioncapture
client = motioncapture.connect("vrpn", {"hostname": sys.argv[1]})
while "osprey" not in (bodies := client.rigidBodies):
    client.waitForNextFrame()
q = bodies["osprey"].rotation
print(*bodies["osprey"].position, q.w, q.x, q.y, q.z)
"""


@contextmanager
def streaming(server):
    stop = threading.Event()

    def stream():
        while not stop.wait(0.01):
            server.publish(12.5, {"osprey": (POSITION, WXYZ)})

    thread = threading.Thread(target=stream)
    thread.start()
    with closing(server):
        try:
            yield server
        finally:
            stop.set()
            thread.join()


def test_the_real_vrpn_client_reads_the_pose():
    pytest.importorskip("motioncapture")
    with streaming(VrpnServer(["can", "osprey"])) as server:
        command = [sys.executable, "-c", VRPN_CLIENT, f"tcp://{LOOPBACK}:{server.port}"]
        output = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert list(map(float, output.stdout.split()[-7:])) == pytest.approx([*POSITION, *WXYZ])


@pytest.mark.parametrize("version", [(3, 0), (4, 0), (4, 1), (4, 2)])
def test_the_natnet_package_reads_names_poses_and_stamps(version):
    natnet = pytest.importorskip("natnet")
    frames, descriptions = [], []
    with streaming(NatNetServer(["can", "osprey"], version=version)) as server:
        client = natnet.NatNetClient(
            LOOPBACK, LOOPBACK, command_port=server.port, use_multicast=False
        )
        client.on_data_frame_received_event.handlers.append(frames.append)
        client.on_data_description_received_event.handlers.append(descriptions.append)
        with client:
            client.request_modeldef()
            give_up = time.monotonic() + 120
            while not (frames and descriptions) and time.monotonic() < give_up:
                client.update_sync()
                time.sleep(0.01)
    hidden, body = frames[0].rigid_bodies
    assert {b.id_num: b.name for b in descriptions[0].rigid_bodies} == {1: "can", 2: "osprey"}
    assert (hidden.tracking_valid, body.tracking_valid, body.id_num) == (False, True, 2)
    assert (*body.pos, body.rot[3], *body.rot[:3]) == pytest.approx((*POSITION, *WXYZ))
    assert frames[0].suffix.timestamp == 12.5
