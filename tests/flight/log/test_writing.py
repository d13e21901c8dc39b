import json
import os
import random
import resource
import signal
import time
from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer

from arm.servos import ArmStatus
from common.errors import InputError
from flight.log.layout import converted, dtype_of
from flight.log.reader import read_log
from flight.log.replay import replay
from flight.log.writer import FlightLog


@pytest.fixture
def log():
    with closing(FlightLog()) as log:
        yield log


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs" / "flight.mcap"


def eventually(condition):
    give_up = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.02)


def logged_ticks(path):
    try:
        return len(read_log(path).ticks.t)
    except (InputError, FileNotFoundError):
        return 0


def test_a_flight_is_read_back_whole_and_replays_exactly(flown):
    log = read_log(flown)
    assert (log.finished, log.missing_ticks) == (True, 0)
    assert log.ticks.t == pytest.approx(log.ticks.records["inputs"]["now"], abs=1e-8)
    assert log.last("setup")["vehicle"]["body"]["mass"] == 1.45
    assert log.last("px4_parameters") == {"COM_OF_LOSS_T": 0.3}
    assert log.name_of("Phase", log.ticks.records["phase"][200]) == "execute"
    assert {"osprey", "numba", "python"} <= set(log.versions)
    result = replay(log)
    assert (result.ticks, result.same_layout) == (len(log.ticks.t) - 1, True)
    assert set(result.differences.values()) == {0.0}


def test_replay_finds_where_the_tick_would_now_act_otherwise(flown):
    log = read_log(flown)
    samples = log.ticks.records.copy()
    samples["inputs"]["gyro"][300] += 0.5
    log.series["tick"] = log.ticks._replace(records=samples)
    assert replay(log).first_difference == pytest.approx(1.5)


def test_a_ros_library_decodes_every_record_from_the_files_own_schemas(flown):
    typesys = pytest.importorskip("rosbags.typesys")
    first = {}
    with flown.open("rb") as stream:
        for schema, channel, message in make_reader(stream, validate_crcs=True).iter_messages():
            if channel.topic in first:
                continue
            if channel.message_encoding == "json":
                first[channel.topic] = json.loads(message.data)
                assert json.loads(schema.data)["properties"].keys() == first[channel.topic].keys()
            else:
                store, name = typesys.get_typestore(typesys.Stores.EMPTY), schema.name
                name = name.replace("/", "/msg/")
                store.register(typesys.get_types_from_msg(schema.data.decode(), name))
                first[channel.topic] = store.deserialize_ros1(message.data, name)
    sample = read_log(flown).ticks.records[0]
    assert list(first["/tick"].inputs.accelerometer) == list(sample["inputs"]["accelerometer"])
    assert first["/tick"].command.finger == sample["command"]["finger"]
    assert first["/parameters"].filter.delay == 0.01
    assert first["/messages"]["level"] == 3
    assert first["/pose"]["pose"]["orientation"]["w"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("tail", [b"", bytes(4096), random.Random(0).randbytes(4096)], ids=len)
def test_a_file_cut_off_anywhere_gives_what_came_before(flown, tmp_path, tail):
    data, whole = flown.read_bytes(), read_log(flown).ticks.records
    for size in range(len(data) * 3 // 4, len(data), len(data) // 40):
        (cut := tmp_path / "cut.mcap").write_bytes(data[:size] + tail)
        log = read_log(cut)
        kept = log.series["tick"].records.tobytes() if "tick" in log.series else b""
        assert not log.finished
        assert whole.tobytes().startswith(kept)
    assert kept


def test_a_chunk_that_fails_its_checksum_is_left_out_and_the_rest_is_read(flown, tmp_path):
    with flown.open("rb") as stream:
        rotten = make_reader(stream).get_summary().chunk_indexes[-2]
    data = bytearray(flown.read_bytes())
    data[rotten.chunk_start_offset + 33] ^= 1  # after its opcode, length, two times and size
    (path := tmp_path / "rotten.mcap").write_bytes(data)
    log = read_log(path)
    assert not log.finished
    assert log.notes["attempt"]
    assert len(log.series.get("tick", [[]])[0]) < len(read_log(flown).ticks.t)


def test_ticks_reach_the_file_unasked_and_outlive_the_writer(log, pilot, path):
    log.begin(path)
    pilot.fly(log, 30)
    eventually(lambda: logged_ticks(path) == 30)
    os.kill(log.pid, signal.SIGKILL)
    eventually(lambda: "has died" in log.failure)
    pilot.fly(log, 5)
    assert replay(read_log(path)).reproduced


def test_a_stuck_writer_costs_ticks_in_the_log_and_replay_goes_on_after_them(log, pilot, path):
    log.begin(path)
    pilot.fly(log, 100)
    os.kill(log.pid, signal.SIGSTOP)
    try:
        while not log.dropped:
            log.record("arm", 0.5, ArmStatus.new())
        pilot.fly(log, 50)
        log.note("attempt", 0.7, {"outcome": "held"})
    finally:
        os.kill(log.pid, signal.SIGCONT)
    eventually(lambda: not log.failure and logged_ticks(path) and read_log(path).notes["attempt"])
    pilot.fly(log, 100)
    log.end()
    eventually(lambda: read_log(path).finished)
    written = read_log(path)
    assert written.missing_ticks == 50
    assert (replay(written).ticks, replay(written).reproduced) == (198, True)


def test_a_full_disk_is_reported_and_the_next_log_begins_afresh(log, pilot, path):
    log.begin(path)
    pilot.fly(log, 50)
    eventually(lambda: logged_ticks(path) == 50)
    limits = resource.prlimit(log.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(log.pid, resource.RLIMIT_FSIZE, (path.stat().st_size + 100, limits[1]))
    pilot.fly(log, 50)
    eventually(lambda: "cannot write" in log.failure)
    assert logged_ticks(path) == 50
    resource.prlimit(log.pid, resource.RLIMIT_FSIZE, limits)
    log.begin(second := path.with_name("second.mcap"))
    pilot.fly(log, 50)
    eventually(lambda: logged_ticks(second) == 50 and not log.failure)
    assert replay(read_log(second)).reproduced


def test_a_file_that_exists_is_left_alone(log, tmp_path):
    (path := tmp_path / "taken.mcap").write_text("precious")
    log.begin(path)
    eventually(lambda: "File exists" in log.failure)
    assert path.read_text() == "precious"


def test_records_of_another_release_are_matched_by_name():
    old = dtype_of([("gone", "int64", ()), ("inner", [("v", "float64", (2,))], ())])
    new = dtype_of([("inner", [("added", "bool", ()), ("v", "float64", (3,))], ())], align=True)
    (record,) = converted(np.array([(7, ([1, 2],))], old), new)
    assert (record["inner"]["added"], list(record["inner"]["v"])) == (False, [1, 2, 0])


def test_other_files_and_newer_formats_are_refused(tmp_path):
    path = tmp_path / "other.mcap"
    for content in (b"", b"start = [0, 0, 1]"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a flight log"):
            read_log(path)
    writer = Writer(str(path))
    writer.start()
    writer.add_metadata("osprey", {"format": "99"})
    writer.finish()
    with pytest.raises(InputError, match="update Osprey"):
        read_log(path)
