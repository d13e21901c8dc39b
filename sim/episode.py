"""One closed-loop flight, a step at a time. Nothing here knows which physics engine runs it."""

from common.kernel import inlined, kernel
from common.records import Array, Record, Table
from common.vectors import Stored3, put, vec
from flight.reference import Reference
from flight.tick import Command, Inputs, Parameters, State, tick
from sim.airframe import Airframe, actuate, blow, send
from sim.plant import STEP, STEPS_PER_POSE, STEPS_PER_TICK, Drive, Plant
from sim.sensors import Sensors, expose, read
from sim.watching import Progress, Watches, watch

CLOSING_HOVER = 1.0  # s after the trajectory ends


class Episode(Record):
    step: int
    plant: Plant
    drive: Drive
    sensors: Sensors
    airframe: Airframe
    progress: Progress
    final_p_WB: Stored3  # as the closing hover ends
    struck: bool
    brush_force: float  # the most so far
    inputs: Inputs
    command: Command
    parameters: Parameters
    state: State
    plan: Reference


class Frame(Record):
    """What is recorded of each tick."""

    t: float  # s since the trajectory began
    phase: int
    plant: Plant
    command: Command
    estimated_p_WB: Stored3


@inlined
def is_closing(episode: Episode) -> bool:
    parameters = episode.parameters
    return episode.drive.finger < 0.5 * (parameters.finger_open + parameters.finger_closed)


@kernel
def advance(episode: Episode, watches: Watches, noise: Array, frames: Table[Frame]) -> None:
    """Take in `episode.plant` and write `episode.drive` for one step. `frames` may be empty."""
    step, plant = episode.step, episode.plant
    now, ticks = step * STEP, step // STEPS_PER_TICK
    watch(watches, episode.progress, plant, is_closing(episode), now)
    if now <= episode.plan.begins + episode.plan.duration + CLOSING_HOVER:
        put(episode.final_p_WB, vec(plant.p_WB))
    episode.struck |= plant.struck
    episode.brush_force = max(episode.brush_force, plant.brush_force)
    if step % STEPS_PER_POSE == 0:
        expose(episode.sensors, plant, noise[ticks])
    if step % STEPS_PER_TICK == 0:
        read(episode.sensors, plant, noise[ticks], now, episode.inputs)
        tick(episode.parameters, episode.state, episode.inputs, episode.plan, episode.command)
        send(episode.airframe, ticks, episode.command)
        blow(episode.airframe, noise[ticks], step == 0)
        if ticks < len(frames):
            frame = frames[ticks]
            frame.t, frame.phase = now - episode.plan.begins, episode.state.phase
            frame.plant, frame.command = plant, episode.command
            put(frame.estimated_p_WB, vec(episode.state.estimate.p_WB))
    actuate(episode.airframe, plant, step, episode.drive)
    episode.step += 1
