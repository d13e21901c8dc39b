from contextlib import closing

import pytest

from arm.emulator import EmulatedServos
from arm.settings import ArmCalibration
from common.vehicle import load_vehicle


@pytest.fixture
def horns():
    """How the emulated servos' horns are truly fitted."""
    return ArmCalibration(
        zero=(1700.0, 2400.0, 1950.0, 2210.0), direction=(1, -1, 1, -1), finger_ratio=1.5
    )


@pytest.fixture
def emulator(horns):
    with closing(EmulatedServos(load_vehicle(), horns)) as emulator:
        yield emulator
