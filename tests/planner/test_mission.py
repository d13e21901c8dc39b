import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict, replace

from common.errors import InputError
from planner.mission import Mission, Room, load_mission, mission_toml
from planner.steps import ViaStep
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


@pytest.mark.parametrize(
    ("convert", "cause"),
    [
        (lambda x, y, z: (1000 * x, 1000 * y, 1000 * z), "in metres"),
        (lambda x, y, z: (100 * x, 100 * y, 100 * z), "in metres"),
        (lambda x, y, z: (x, z, y), "z up"),
    ],
    ids=["millimetres", "centimetres", "y up"],
)
@pytest.mark.parametrize("name", ["grasp", "gate", "write"])
def test_a_whole_file_in_other_units_or_axes_is_caught(examples, tmp_path, name, convert, cause):
    def converted(match):
        return str(list(convert(*map(float, match.groups()))))

    text = (examples / f"{name}.toml").read_text()
    (tmp_path / "other.toml").write_text(
        re.sub(r"\[([-\d.]+), ([-\d.]+), ([-\d.]+)]", converted, text)
    )
    with pytest.raises(InputError, match=cause):
        load_mission(tmp_path / "other.toml")


def test_y_up_is_caught_with_no_object_and_the_origin_in_a_corner():
    with pytest.raises(InputError, match="as if y were up"):
        Mission((1.0, 1.2, 1.0), (7.0, 1.2, 2.0), Room(min=(0, 0, 0), max=(8, 3, 6)))


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ((0, 0, 0), (8, 6, 3)),
        ((0, 0, 0), (4, 2, 3)),
        ((0, 0, 0), (9, 9, 8)),
        ((0, 0.01, 0), (8, 3, 6)),
    ],
    ids=["a lab", "a cage", "a hall", "an aisle, as the message advises"],
)
def test_a_real_room_may_have_its_origin_in_a_corner(low, high):
    assert Mission((1.0, 1.0, 1.2), (3.0, 1.0, 1.2), Room(min=low, max=high)).room.max == high


def test_too_many_steps_are_refused(mission):
    with pytest.raises(InputError, match=r"10,001 of \[\[step]]; expected at most 10,000"):
        replace(mission, steps=(ViaStep(body=(0.0, 0.0, 1.5)),) * 10_001)


@pytest.mark.parametrize(
    ("text", "cause"), [("#" * 17 * 10**6, "over 16 MB"), ("a = " + "[" * 9999, "nested")], ids=len
)
def test_a_monstrous_file_is_refused(tmp_path, text, cause):
    (tmp_path / "monster.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_mission(tmp_path / "monster.toml")


@pytest.mark.parametrize(
    ("name", "old", "new", "key"),
    [
        ("throw", "opening = 0.25", "opening = 250", r"step\[2].opening"),
        ("throw", "depth = 0.3", "depth = 300", r"step\[2].depth"),
        ("gate", "[0.6, 0.32]", "[600, 320]", r"step\[1].size"),
        ("throw", "[0.0, 0.0, 0.285]", "[1000, 0, 285]", r"obstacle\[1].center"),
        ("moving", "[0.0, 0.4, 0.0]", "[0, 400, 0]", r"object\[1].velocity"),
    ],
)
def test_one_entry_in_millimetres_is_caught(examples, edited, name, old, new, key):
    with pytest.raises(InputError, match=f"{key} .*; give it in m"):
        load_mission(edited(examples / f"{name}.toml", old, new))


def test_both_spellings_of_an_accent_are_one_name(examples, edited):
    composed = edited(examples / "throw.toml", 'name = "ball"', 'name = "caf\u00e9"')
    composed.write_text(composed.read_text("utf-8").replace('"ball"', '"cafe\u0301"'), "utf-8")
    assert load_mission(composed).steps[0].object == "caf\u00e9"
