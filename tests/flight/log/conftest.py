import msgspec
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer

from arm.servos import ArmStatus
from flight.log.writer import FlightLog
from sim.draws import draw
from sim.simulator import Simulator

BEGINS = 0.5


class Pilot:
    """Flies the example in simulation, and logs it as the service would."""

    def __init__(self, mission, trajectory):
        self.simulator, self.mission, self.trajectory = Simulator(), mission, trajectory
        length = BEGINS + trajectory.duration + 0.3
        self.session = self.simulator.prepare(mission, trajectory, draw(mission), BEGINS, length)
        self.ticks, self.length = 0, len(self.session.noise)

    def fly(self, log, ticks):
        episode = self.session.episode
        records = episode.parameters, episode.state, episode.inputs, episode.plan, episode.command
        for _ in range(ticks):
            self.ticks += 1
            self.session.run(self.ticks)
            arm = ArmStatus.new(joints=episode.plant.joints, finger=np.mean(episode.plant.fingers))
            log.record("arm", episode.inputs.now, arm)
            log.tick(*records)


@pytest.fixture
def pilot(mission, trajectory):
    return Pilot(mission, trajectory)


@pytest.fixture(scope="session")
def flown(mission, trajectory, tmp_path_factory):
    """The path of a whole flight's log."""
    path, log, pilot = (
        tmp_path_factory.mktemp("log") / "flight.mcap",
        FlightLog(),
        Pilot(mission, trajectory),
    )
    log.begin(path)
    log.note("setup", 0.0, {"vehicle": pilot.simulator.vehicle, "configuration": {"retries": 2}})
    log.note("px4_parameters", 0.0, b'{"COM_OF_LOSS_T": 0.3}')
    log.note("clock", 0.0, {"px4_offset": 100.0})
    plan = {"serial": 1, "begins": BEGINS, "purpose": "mission", "trajectory": trajectory.to_json()}
    log.note("plan", 0.0, plan | {"mission": msgspec.to_builtins(mission)})
    log.say(0.1, "off we go <script>", "warning")
    pilot.fly(log, pilot.length)
    attempt = {"object": "=can", "attempt": 1, "outcome": "held", "serial": 1}
    attempt |= {"t": BEGINS + trajectory.events[0].t, "object_position": mission.objects[0].center}
    log.note("attempt", pilot.length * 0.005, attempt)
    log.close()
    log._process.wait()  # closing gives up on a slow disk
    return path


@pytest.fixture
def in_small_parts(flown, tmp_path, monkeypatch):
    """The same log as another tool might rewrite it, in no chunks, to be read in many parts."""
    monkeypatch.setattr("flight.log.scanning._BATCH", 3000)
    writer, channels = Writer(str(path := tmp_path / flown.name), use_chunking=False), {}
    writer.start()
    with flown.open("rb") as stream:
        reader = make_reader(stream)
        for record in reader.iter_metadata():
            writer.add_metadata(record.name, record.metadata)
        for _, channel, message in reader.iter_messages(log_time_order=False):
            if channel.id not in channels:
                described = channel.topic, channel.message_encoding, 0, channel.metadata
                channels[channel.id] = writer.register_channel(*described)
            stamp = message.log_time
            writer.add_message(channels[channel.id], stamp, message.data, stamp, message.sequence)
    writer.finish()
    return path
