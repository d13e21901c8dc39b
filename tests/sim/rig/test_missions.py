"""Objects that move, and another vehicle, flown by the service."""

import numpy as np
from msgspec.structs import replace

from flight.log.attempts import attempts
from flight.log.reader import read_log
from flight.log.replay import replay
from flight.supervisor import Phase
from planner.mission import Replay, load_mission
from sim.rig.bench import Setup
from sim.rig.flight import fly_rig


def test_a_heavier_vehicle_takes_a_can_from_a_cart_and_lands_off_its_lane(examples, tmp_path):
    mission = replace(load_mission(examples / "moving.toml"), goal=(0.0, 2.5, 1.3))
    setup = Setup(examples / "heavy-vehicle.toml", stepped=True, logs=tmp_path)
    verdict = fly_rig(mission, setup)
    assert (verdict.complete, verdict.attempts) == (True, 1), verdict
    assert abs(read_log(next(tmp_path.glob("*.mcap"))).ticks.records["p_WB"][-1, 0]) > 0.6


def test_a_shifted_object_is_followed_with_continuous_commands(mission, tmp_path):
    shifted = replace(mission, sim=Replay(shift=(0.0, 0.2, 0.0)))
    verdict = fly_rig(shifted, Setup(stepped=True, logs=tmp_path))
    assert (verdict.complete, verdict.attempts) == (True, 1), verdict
    log = read_log(next(tmp_path.glob("*.mcap")))
    ticks = log.ticks.records
    flying = ticks["phase"] == Phase.EXECUTE
    replanned = np.flatnonzero((np.diff(ticks["serial"]) != 0) & flying[1:] & flying[:-1])
    assert len(replanned) == verdict.replans > 0
    assert np.abs(np.diff(ticks["command"]["thrust"])[replanned]).max() < 0.02
    assert np.abs(np.diff(ticks["wanted_a_WB"], axis=0)[replanned]).max() < 0.2
    assert abs(attempts(log)[0]["tool_offset_y"]) < 0.015
    assert replay(log).reproduced


def test_an_object_that_cannot_be_followed_ends_in_a_stop_and_a_landing(mission):
    snatched = replace(mission, sim=Replay(shift=(0.0, 1.5, 0.5)))
    verdict = fly_rig(snatched, Setup(stepped=True))
    assert verdict.safe, verdict
    assert "cannot be followed" in verdict.reason
    assert verdict.phases[verdict.phases.index("abort") - 1] in ("execute", "hold")
