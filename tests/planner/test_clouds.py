import numpy as np
import pytest

from common.errors import InputError
from planner.mission import load_mission
from tests.planner import oracle
from tests.planning import planned_json

_ANGLE, _HEIGHT = np.random.default_rng(0).uniform(0, (2 * np.pi, 3), (3000, 2)).T
PILLAR = np.column_stack([0.2 * np.cos(_ANGLE) - 1.5, 0.2 * np.sin(_ANGLE), _HEIGHT])

HEADERS = {
    "pcd": "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {count}\n"
    "HEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\nDATA {encoding}\n",
    "ply": "ply\nformat {encoding} 1.0\nelement vertex {count}\n"
    "property float x\nproperty float y\nproperty float z\nend_header\n",
}
FORMATS = [("pcd", "ascii"), ("pcd", "binary"), ("ply", "ascii"), ("ply", "binary_little_endian")]


def encoded(points, suffix="pcd", encoding="binary"):
    header = HEADERS[suffix].format(count=len(points), encoding=encoding).encode()
    if encoding == "ascii":
        return header + "".join(f"{x} {y} {z}\n" for x, y, z in points).encode()
    return header + np.asarray(points, "<f4").tobytes()


@pytest.fixture
def scanned(examples, edited, tmp_path):
    """Return a function that loads the example grasp with a cloud beside its file."""

    def load(data, suffix="pcd", options=""):
        if data is not None:
            (tmp_path / f"scan.{suffix}").write_bytes(data)
        table = f'[[cloud]]\nfile = "scan.{suffix}"\n{options}\n[[object]]'
        return load_mission(edited(examples / "grasp.toml", "[[object]]", table))

    return load


def assert_covered(points, mission):
    gaps = np.min([oracle.distance(box, points) for box in mission.obstacles[1:]], axis=0)
    assert gaps.max() < 1e-5


@pytest.mark.parametrize(("suffix", "encoding"), FORMATS)
def test_a_scanned_pillar_is_flown_round(scanned, planner, vehicle, suffix, encoding):
    mission = scanned(encoded(PILLAR, suffix, encoding), suffix)
    assert_covered(PILLAR[_HEIGHT > 0.05], mission)
    assert 1 < len(mission.obstacles) < 60
    oracle.assert_flyable(planned_json(planner, mission), mission, vehicle)


def test_scattered_points_are_all_covered_at_the_resolution_asked_for(scanned):
    points = np.random.default_rng(0).uniform((1, 1, 1), (1.5, 1.5, 1.5), (200, 3))
    mission = scanned(encoded(1000 * points), options="scale = 0.001\nresolution = 0.05")
    assert_covered(points, mission)
    assert sum(np.prod(box.size) for box in mission.obstacles[1:]) <= len(points) * 0.05**3


def test_the_floor_listed_things_and_missing_returns_are_no_obstacles(scanned, mission):
    rng = np.random.default_rng(0)
    floor = rng.uniform((-5, -5, -0.01), (5, 5, 0.01), (500, 3))
    table_top = rng.uniform((-0.3, -0.3, 0.56), (0.3, 0.3, 0.58), (500, 3))
    others = [mission.objects[0].center, (np.nan,) * 3, (9.0, 0.0, 1.0)]
    assert scanned(encoded(np.vstack([floor, table_top, others]))) == mission


def test_a_refusal_names_the_cloud(scanned, planner):
    with pytest.raises(InputError, match=r"start .* cloud\[1]"):
        planner.plan(scanned(encoded(PILLAR - (1.5, 0, 0))), budget_ms=None)


@pytest.mark.parametrize(
    ("data", "suffix", "options", "message"),
    [
        (None, "pcd", "", "check the path"),
        (b"1 2 3", "xyz", "", "neither a .pcd nor a .ply"),
        (b"", "pcd", "", "cannot be read"),
        (b"\xff\xfe\0", "ply", "", "cannot be read"),
        (encoded(np.zeros((0, 3))), "pcd", "", "points|cannot be read"),
        (encoded(1000 * PILLAR), "pcd", "", "set `scale`"),
        (encoded(PILLAR), "pcd", "resolution = 1e-4", "raise `resolution`"),
    ],
    ids=["absent", "foreign", "blank", "binary junk", "no points", "millimetres", "too fine"],
)
def test_a_bad_cloud_gets_one_line(scanned, data, suffix, options, message):
    with pytest.raises(InputError, match=rf"grasp.toml: cloud\[1]: .*({message})") as error:
        scanned(data, suffix, options)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(("suffix", "encoding"), FORMATS)
def test_a_truncated_cloud_is_refused_as_its_lost_points_may_be_a_wall(scanned, suffix, encoding):
    whole, half = (encoded(points, suffix, encoding) for points in (PILLAR, PILLAR[:1500]))
    with pytest.raises(InputError, match=r"cloud\[1]"):
        scanned(whole[: len(half)], suffix)


def test_a_scan_with_y_up_is_refused(scanned):
    with pytest.raises(InputError, match="below the floor"):
        scanned(encoded((PILLAR * (1, 5, 1))[:, [0, 2, 1]]))
