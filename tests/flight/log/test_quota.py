from flight.log.quota import logs_in, make_room, mark_copied


def test_only_copied_logs_give_way_and_the_oldest_first(tmp_path):
    for name in "abcd":
        (tmp_path / f"{name}.mcap").write_bytes(bytes(10))
    mark_copied(tmp_path / "b.mcap", 10)
    mark_copied(tmp_path / "c.mcap", 10)
    mark_copied(tmp_path / "d.mcap", 9)  # it has grown since
    assert make_room(tmp_path, 35)
    assert [log.stem for log in logs_in(tmp_path)] == ["a", "c", "d"]
    assert not make_room(tmp_path, 5)
    assert [log.stem for log in logs_in(tmp_path)] == ["a", "d"]
