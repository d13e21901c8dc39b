import pytest

from sim.backend import Backend
from sim.simulator import Simulator


@pytest.fixture(scope="session")
def physx(vehicle):
    pytest.importorskip("ovphysx", reason="the physx extra is not installed: make physx")
    return Simulator(vehicle, Backend("physx"))
