import shutil
from contextlib import closing
from functools import partial
from itertools import count

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from common import pacing
from common.cli import run
from common.vehicle import REFERENCE_VEHICLE, load_vehicle
from estimation import mocap
from estimation.mocap_servers import NatNetServer
from flight.cli import app
from flight.px4.standin import StandIn

OFFSET, ROTATION_DEG, DELAY = (0.03, -0.02, 0.05), (4.0, -7.0, 40.0), 0.018
TIMES = np.arange(0, 20, 0.005)


def waved(t, vigour):
    """Return the position and attitude of a vehicle in someone's hands."""
    phases = np.outer(t, (3.1, 4.3, 5.2))
    return 1 + 0.15 * np.sin(0.8 * phases + 1), Rotation.from_rotvec(vigour * np.sin(phases))


def readings(vigour, seen_vigour):
    """Return the IMU's means over each tick, and the poses that arrive at its end."""
    rng, h = np.random.default_rng(0), 0.0025
    (p0, R0), (p, R), (p1, R1) = (waved(TIMES - k * h, vigour) for k in (2, 1, 0))
    force = R.inv().apply((p0 - 2 * p + p1) / h**2 + (0, 0, 9.81)) + np.array([0.1, -0.05, 0.08])
    gyro = (R0.inv() * R1).as_rotvec() / (2 * h) + 0.005
    p, R = waved(TIMES - DELAY, seen_vigour)
    jitter = Rotation.from_rotvec(rng.normal(0, 0.2, p.shape), degrees=True)
    q = (jitter * R * Rotation.from_rotvec(ROTATION_DEG, degrees=True)).as_quat(scalar_first=True)
    noisy = rng.normal(force, 0.3), rng.normal(gyro, 0.02), rng.normal(p + R.apply(OFFSET), 5e-4)
    return (*noisy, q)


@pytest.fixture
def calibrate(tmp_path, monkeypatch):
    """Run the command against the stand-in and a NatNet server, and return the vehicle's file."""
    shutil.copy(REFERENCE_VEHICLE, tmp_path / "vehicle.toml")
    monkeypatch.setattr(mocap, "open_mocap", partial(mocap.open_mocap, stepped=True))

    def calibrate(extra="", name="osprey", vigour=0.5, seen_vigour=None):
        force, gyro, p, q = readings(vigour, seen_vigour or vigour)

        def ticks(period):
            for step in count():
                px4.sense((0, 0, 0), (1, 0, 0, 0), (0, 0, 0), tuple(force[step]), tuple(gyro[step]))
                px4.step(now := TIMES[step].item())
                if step % 2:
                    hidden = 6.0 < now < 6.3  # by a hand
                    server.publish(now - DELAY, {} if hidden else {"osprey": (p[step], q[step])})
                yield now

        monkeypatch.setattr(pacing, "ticks", ticks)
        (config := tmp_path / "flight.toml").write_text(
            f'vehicle = "vehicle.toml"\n[px4]\nport = "{px4.settings.port}"\n'
            f'local_port = {px4.settings.local_port}\n[servos]\nport = "unused"\n[mocap]\n'
            f'protocol = "natnet"\nhost = "127.0.0.1"\nport = {server.port}\n'
            f'vehicle = "{name}"\n{extra}'
        )
        code = run(app, ["calibrate", str(config), "--seconds", "15"])
        return code, load_vehicle(tmp_path / "vehicle.toml").mocap

    with closing(StandIn(load_vehicle())) as px4, closing(NatNetServer(["osprey"])) as server:
        yield calibrate


def test_a_planted_mounting_and_delay_are_found(calibrate):
    code, found = calibrate()
    assert code == 0
    assert found.offset == pytest.approx(OFFSET, abs=0.002)
    assert found.rotation_deg == pytest.approx(ROTATION_DEG, abs=0.2)
    assert found.delay == pytest.approx(DELAY, abs=0.001)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"extra": 'axes = ["x", "-z", "y"]'}, "90 degrees from up"),
        ({"extra": "scale = 1000"}, "check mocap.scale"),
        ({"name": "ospray"}, "did you mean 'osprey'"),
        ({"vigour": 0.02}, "turned too little"),
        ({"seen_vigour": 0.2}, "the gyro disagree"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(calibrate, capsys, mistake, message):
    assert calibrate(**mistake) == (2, load_vehicle().mocap)
    assert message in capsys.readouterr().err.splitlines()[-1]
