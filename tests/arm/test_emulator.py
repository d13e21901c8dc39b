"""The emulated servos, as ROBOTIS's own client sees them."""

import pytest

sdk = pytest.importorskip("dynamixel_sdk")


@pytest.fixture
def client(emulator):
    port = sdk.PortHandler(emulator.port)
    assert port.setBaudRate(1_000_000)
    port.setPacketTimeout = lambda _: port.setPacketTimeoutMillis(5000)  # for a busy machine
    with emulator.running():
        yield port, sdk.PacketHandler(2.0)
    port.closePort()


def test_the_sdk_finds_the_models(client):
    port, handler = client
    assert [handler.ping(port, i) for i in (1, 4)] == [(1060, 0, 0), (1220, 0, 0)]


def test_the_sdk_moves_the_servos_with_sync_write_and_read(client, emulator):
    port, handler = client
    writer, reader = sdk.GroupSyncWrite(*client, 116, 4), sdk.GroupSyncRead(*client, 126, 10)
    goals = {1: 1700 + 512, 2: 2400 - 512, 3: 1950, 4: 2210}
    for servo_id, goal in goals.items():
        assert handler.write1ByteTxRx(port, servo_id, 64, 1) == (0, 0)
        writer.addParam(servo_id, list(goal.to_bytes(4, "little")))
        reader.addParam(servo_id)
    assert writer.txPacket() == sdk.COMM_SUCCESS
    handler.ping(port, 1)
    handler.ping(port, 1)  # by its answer the servos have moved
    assert reader.txRxPacket() == sdk.COMM_SUCCESS
    assert {servo_id: reader.getData(servo_id, 132, 4) for servo_id in goals} == goals
    assert emulator.goals == pytest.approx((0.7854, 0.7854, 0, 0), abs=1e-4)


def test_data_that_looks_like_a_header_passes_both_ways(client):
    port, handler = client
    assert handler.write4ByteTxRx(port, 1, 112, 0x00FDFFFF) == (0, 0)
    assert handler.read4ByteTxRx(port, 1, 112) == (0x00FDFFFF, 0, 0)


def test_eeprom_is_locked_under_torque_and_goals_are_limited(client):
    port, handler = client
    handler.write1ByteTxRx(port, 1, 64, 1)
    assert handler.write1ByteTxRx(port, 1, 11, 4)[1] == sdk.ERRNUM_ACCESS
    assert handler.write4ByteTxRx(port, 1, 116, 5000)[1] == sdk.ERRNUM_DATA_LIMIT


def test_an_overload_raises_the_alert_until_a_reboot(client, emulator):
    port, handler = client
    emulator.overload(1)
    assert handler.read1ByteTxRx(port, 2, 70) == (0x20, 0, sdk.ERRBIT_ALERT)
    handler.reboot(port, 2)
    assert handler.read1ByteTxRx(port, 2, 70) == (0, 0, 0)
