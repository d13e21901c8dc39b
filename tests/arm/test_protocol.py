from hypothesis import given, settings
from hypothesis import strategies as st

from arm.protocol import Decoder, Instruction, addressed, encode

# Plain random bytes would almost never hold a header.
AWKWARD = st.lists(
    st.sampled_from([b"\xff", b"\xfd", b"\x00", b"\xff\xff\xfd", b"\xff\xff\xfd\x00"])
    | st.binary(max_size=6),
    max_size=20,
).map(b"".join)
PACKETS = st.tuples(st.integers(0, 252), AWKWARD.map(lambda data: b"\x55" + data))


def feed_in_pieces(data, size):
    decoder = Decoder()
    return [p for at in range(0, len(data), size) for p in decoder.feed(data[at : at + size])]


def test_packets_match_the_examples_in_the_manual():
    assert encode(1, bytes([Instruction.PING])).hex() == "fffffd0001030001194e"
    assert encode(1, addressed(Instruction.READ, 132, 4)).hex() == "fffffd0001070002840004001d15"


@settings(derandomize=True, deadline=None)
@given(st.lists(PACKETS, max_size=5), st.integers(1, 40))
def test_packets_come_through_however_the_stream_is_cut(packets, size):
    assert feed_in_pieces(b"".join(encode(*packet) for packet in packets), size) == packets


@settings(derandomize=True, deadline=None, max_examples=300)
@given(AWKWARD, PACKETS, st.integers(0, 60), PACKETS, st.integers(1, 40))
def test_the_first_packet_after_any_bytes_is_found(noise, broken, cut, packet, size):
    stream = noise + encode(*broken)[:-2][:cut] + encode(*packet)
    assert feed_in_pieces(stream, size)[-1:] == [packet]


@settings(derandomize=True, deadline=None)
@given(PACKETS, st.integers(0, 10_000))
def test_a_packet_with_a_flipped_bit_is_dropped(packet, bit):
    data = bytearray(encode(*packet))
    data[bit // 8 % len(data)] ^= 1 << bit % 8
    assert Decoder().feed(bytes(data)) == []
