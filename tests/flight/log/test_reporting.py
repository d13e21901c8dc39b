import csv
import json
import struct

import numpy as np
import pytest

from common.cli import run
from flight.cli import app
from flight.log.attempts import attempts
from flight.log.reader import read_log
from flight.log.thinning import read_thinned, thinned
from flight.log.tracking import body_error
from flight.log.ulog import AlignedULog


def write_ulog(path, seconds, gyro):
    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    stamps = [round(1e6 * t) for t in seconds]
    data = b"ULog\x01\x12\x35\x01" + struct.pack("<Q", stamps[0])
    data += message(b"F", b"vehicle_angular_velocity:uint64_t timestamp;float[3] xyz;")
    data += message(b"A", b"\0\0\0vehicle_angular_velocity")
    data += message(b"L", b"4" + struct.pack("<Q", stamps[5]) + b"Low battery")
    for stamp, (x, y, z) in zip(stamps, gyro, strict=True):
        data += message(b"D", struct.pack("<HQ3f", 0, stamp, x, -y, -z))
    path.write_bytes(data)
    return path


def test_replay_says_that_the_commands_are_reproduced(flown, capsys):
    assert run(app, ["replay", str(flown), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["reproduced"]


def test_replay_goes_on_from_part_to_part(flown, in_small_parts, capsys):
    assert run(app, ["replay", str(in_small_parts), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["ticks"], result["same_layout"]) == (len(read_log(flown).ticks.t) - 1, True)


def test_the_report_draws_the_flight_and_exports_its_attempts(flown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(app, ["report", str(flown), "--csv", "attempts.csv"]) == 0
    page = (tmp_path / "flight.html").read_text()
    for text in ("Held 1 of 1", "COM_OF_LOSS_T", "off we go &lt;script&gt;", 'class="player"'):
        assert text in page
    (row,) = csv.DictReader((tmp_path / "attempts.csv").read_text().splitlines())
    assert (row["object"], row["outcome"]) == ("'=can", "held")
    assert 0 < np.linalg.norm([float(row[f"tool_offset_{axis}"]) for axis in "xyz"]) < 0.03


@pytest.fixture
def as_if_long(monkeypatch):
    monkeypatch.setattr("flight.log.thinning._MOST_PEAKS", 20)


def test_thinning_keeps_spikes_and_changes_of_phase(flown, as_if_long):
    log = read_log(flown)
    samples = log.ticks.records
    samples["p_WB"][301, 2] += 1.0
    samples["pose_age"][203] = 0.5
    samples["phase"][405] = 0
    thin = thinned(log)
    assert len(thin.ticks.t) < 40
    assert set(log.ticks.numbers[[0, 203, 301, 405, 406, -1]]) <= set(thin.ticks.numbers)
    assert np.nanmax(body_error(thin)) == np.nanmax(body_error(log))


def test_a_log_thinned_in_parts_has_the_same_ticks_and_attempts(flown, in_small_parts, as_if_long):
    whole, thin = read_log(flown), read_thinned(in_small_parts)
    assert thin.ticks.records.tobytes() == thinned(whole).ticks.records.tobytes()
    assert (thin.finished, thin.missing_ticks) == (True, 0)
    assert attempts(thin) == attempts(whole)
    assert "speed" in attempts(thin)[0]


def test_a_log_that_was_cut_off_is_drawn_and_says_so(flown, tmp_path):
    (cut := tmp_path / "cut.mcap").write_bytes(flown.read_bytes()[:-100])
    assert run(app, ["report", str(cut), "--out", str(page := tmp_path / "cut.html")]) == 0
    assert "The log was cut off" in page.read_text()


def test_px4s_log_is_put_on_the_ticks_clock(flown, tmp_path):
    log = read_log(flown)
    t, gyro = log.ticks.t, log.ticks.records["inputs"]["gyro"]
    ulog = write_ulog(tmp_path / "px4.ulg", t[100:] + 100, gyro[100:])  # its clock is 100 s ahead
    rates = AlignedULog(ulog, log).rate(t[[50, 300]], 1)
    assert rates == pytest.approx([np.nan, gyro[300, 1]], abs=1e-4, nan_ok=True)
    page = tmp_path / "page.html"
    assert run(app, ["report", str(flown), "--ulog", str(ulog), "--out", str(page)]) == 0
    assert "<td>0.525 s</td><td>PX4</td><td>Low battery</td>" in page.read_text()


def test_bad_files_get_one_line_and_no_log_is_overwritten(flown, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = write_ulog(tmp_path / "other.ulg", np.arange(500, 510), np.zeros((10, 3)))
    twin = write_ulog(tmp_path / "twin.ulg", np.arange(98, 108), np.ones((10, 3)))
    for arguments, cause in (
        ([flown, "--ulog", other], "not the flight in"),
        ([flown, "--ulog", twin], "not the flight in"),
        ([flown, "--ulog", flown], "not a ULog"),
        ([flown, "--out", flown], "ends in .html"),
        ([other], "not a flight log"),
        (["none.mcap"], "No such file"),
    ):
        assert run(app, ["report", *map(str, arguments)]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
    assert read_log(flown).finished
