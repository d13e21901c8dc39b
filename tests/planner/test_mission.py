import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from common.errors import InputError
from planner.mission import Mission, Room, load_mission, mission_toml
from sim.suites import scene


@given(index=st.integers(0, 999), name=st.text(st.characters(codec="utf-8", max_codepoint=200)))
def test_a_written_mission_loads_as_exactly_itself(tmp_path_factory, index, name):
    drawn = scene("standard", index, stream="tuning")
    objects, steps = (
        (replace(drawn.objects[0], name=name),),
        (replace(drawn.steps[0], object=name),),
    )
    mission = replace(drawn, objects=objects, steps=steps)
    path = tmp_path_factory.getbasetemp() / "written.toml"
    path.write_text(mission_toml(mission), encoding="utf-8")
    assert load_mission(path) == mission


def test_a_file_saved_on_windows_reads_the_same(examples, mission, tmp_path):
    path = tmp_path / "notepad.toml"
    path.write_text((examples / "grasp.toml").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_mission(path) == mission


@pytest.mark.parametrize(
    "flaw", [{"center": (math.nan, 0, 1)}, {"size": (1, -1, 1)}, {"yaw_deg": math.inf}]
)
def test_an_obstacle_built_in_python_cannot_be_nan_or_inside_out(mission, flaw):
    with pytest.raises(InputError, match=r"obstacle\[1]"):
        Mission(**asdict(mission) | {"obstacles": (replace(mission.obstacles[0], **flaw),)})


def test_a_room_built_in_python_cannot_be_nan(mission):
    with pytest.raises(InputError, match="room"):
        Mission(**asdict(mission) | {"room": Room(min=(math.nan, -5, 0), max=(5, 5, 3))})
