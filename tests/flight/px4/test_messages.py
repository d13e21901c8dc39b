import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common as mavlink

from flight.px4 import messages
from flight.px4.messages import Kind, Reader, Writer

KINDS = [kind for kind in vars(messages).values() if isinstance(kind, Kind)]


def heartbeat(mode=7):
    return messages.HEARTBEAT.pack(messages.HEARTBEAT.new(custom_mode=mode), 1, 1, 0)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_pymavlink_reads_our_frames_and_writes_the_same(kind):
    fields = enumerate(kind.new(), start=1)
    message = kind.new(
        *(b"text" if isinstance(zero, bytes) else type(zero)(i) for i, zero in fields)
    )
    frame = kind.pack(message, 3, 191, 0)
    theirs = mavlink.MAVLink(None, 3, 191)
    decoded = theirs.decode(bytearray(frame))
    for name, value in decoded.to_dict().items():
        if isinstance(value, list):
            assert value == [getattr(message, f"{name}_{i}") for i in range(len(value))]
        elif not isinstance(value, str):
            assert value == getattr(message, name)
    assert decoded.pack(theirs) == frame
    (ours,) = Reader().feed(frame)
    assert (ours.kind, ours.system, ours.component) == (kind, 3, 191)
    assert kind.pack(ours.message, 3, 191, 0) == frame


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.binary(max_size=40) | st.integers(1, 20).map(lambda n: heartbeat()[:n])),
    st.integers(1, 50),
)
def test_no_good_frame_is_lost_after_any_bytes_however_they_are_cut(noise, size):
    data = b"".join(noise) + heartbeat(12345) * 20
    reader = Reader()
    frames = [f for at in range(0, len(data), size) for f in reader.feed(data[at : at + size])]
    assert sum(frame.message[0] == 12345 for frame in frames) == 20


def test_a_corrupt_frame_is_counted_and_dropped():
    frame, reader = bytearray(heartbeat()), Reader()
    frame[10] ^= 1
    assert reader.feed(bytes(frame)) == []
    assert reader.corrupt == 1


def test_fields_that_a_newer_sender_adds_are_ignored():
    body = bytes([12, 0, 0, 0, 1, 1, 0, 0, 0]) + bytes([9] * 12)
    (frame,) = Reader().feed(b"\xfd" + body + messages.HEARTBEAT.checksum(body))
    assert frame.message.autopilot == 9


def test_the_sequence_number_wraps():
    writer = Writer(1, 191)
    for _ in range(300):
        writer.add(messages.HEARTBEAT)
    assert len(Reader().feed(writer.take())) == 300
