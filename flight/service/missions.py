"""The job behind `flight run`: fly a mission, and try again if the grasp misses."""

from msgspec.structs import replace

from arm.grip import Grip
from flight.legs import Leg
from flight.service.crew import Crew
from flight.service.exchange import Sample
from flight.service.sortie import SETTLING_TIME, Interrupted, Sortie
from flight.supervisor import Event, Phase
from planner.itinerary import stages
from planner.mission import Mission, Object
from planner.scenery import with_steps
from planner.steps import GraspStep


async def run_mission(
    sortie: Sortie, mission: Mission, speed_scale: float = 1.0, method: str | None = None
) -> None:
    crew, cockpit = sortie.crew, sortie.cockpit
    sortie.results["attempts"] = 0
    await crew.planner.call("check_mission", mission)
    await prepare(sortie, mission, speed_scale, method)
    for attempt in range(1, crew.config.retries + 2):
        await sortie.go_to_start()
        leg = await sortie.crew.route("manoeuvre", cockpit.pose, method, speed_scale)
        sortie.results["attempts"] = attempt
        outcome, grasps = await fly_manoeuvre(sortie, leg)
        for index, item in grasps.items():
            cockpit.note(
                "attempt",
                {
                    "object": item.name,
                    "attempt": attempt,
                    "method": method or crew.planner.bundle["method"],
                    "speed_scale": speed_scale,
                    "serial": int(leg.reference.serial),
                    "t": float(leg.reference.begins) + leg.trajectory.events[index].t,
                    "object_position": item.center,
                    "outcome": outcome if index == max(grasps) else "held",
                },
            )
        if outcome != "missed":
            sortie.carry_on(Phase.HOVER)
            return
        sortie.say(f"attempt {attempt} missed")
        # What was done before the miss stays done.
        stage = stages(leg.mission, crew.vehicle)[missed := max(grasps, default=0)]
        standing = tuple(stage.standing.values())
        crew.mission = mission = with_steps(mission, mission.steps[missed:], objects=standing)
    raise Interrupted(f"the grasp missed {crew.config.retries + 1} times")


async def prepare(sortie: Sortie, mission: Mission, speed_scale: float, method: str | None) -> None:
    """Check the vehicle, and plan the whole flight once, so that a hopeless one never starts."""
    sortie.enter(mission)
    at_start = await sortie.rehearse_way_to_start()
    await sortie.crew.route(
        "landing", (await sortie.crew.route("manoeuvre", at_start, method, speed_scale)).end
    )


async def fly_manoeuvre(sortie: Sortie, leg: Leg) -> tuple[str, dict[int, Object]]:
    """Fly it and the hover after it.

    Return "held", "missed", "snagged" or "aborted", and by step the objects that it went for.
    """
    cockpit, crew, begun = sortie.cockpit, sortie.crew, dict[int, Object]()
    *steps, last = stages(leg.mission, crew.vehicle)
    to_come = [
        (index, stage.item, leg.trajectory.events[index].t)
        for index, stage in enumerate(steps)
        if isinstance(stage.step, GraspStep) and stage.item
    ]

    def follow(sample: Sample) -> None:
        """The first grasp is begun with the flight, and each other as its gripper closes."""
        if to_come and (not begun or _is_closing(sample, leg, to_come[0][2])):
            index, crew.carrying, _ = to_come.pop(0)
            begun[index] = crew.carrying

    follow(cockpit.sample)
    cockpit.listeners.append(follow)
    try:
        await sortie.fly(leg, f"flying the mission: {leg.trajectory}", "execute")
        await sortie.hover(SETTLING_TIME)
    except Interrupted:
        if cockpit.sample.serial != leg.reference.serial:
            raise
        if cockpit.cause == Event.GRASP_MISSED and not sortie.called_off:
            return "missed", begun
        return "snagged" if cockpit.cause == Event.SNAGGED else "aborted", begun
    finally:
        cockpit.listeners.remove(follow)
        if cockpit.sample.serial == leg.reference.serial:
            _remember_placed(crew, leg, cockpit.now - float(leg.reference.begins))
    in_hand = not (begun and last.held) or cockpit.sample.grip == Grip.HELD
    return "held" if in_hand else "missed", begun


def _remember_placed(crew: Crew, leg: Leg, t: float) -> None:
    """Later legs have to avoid what has been set down, even if motion capture does not track it."""
    assert crew.mission
    done = sum(event.t <= t for event in leg.trajectory.events)
    standing = stages(leg.mission, crew.vehicle)[done].standing
    objects = tuple(standing.get(item.name, item) for item in crew.mission.objects)
    crew.mission = replace(crew.mission, objects=objects)


def _is_closing(sample: Sample, leg: Leg, grasp_time: float) -> bool:
    flying = sample.serial == leg.reference.serial and sample.phase == Phase.EXECUTE
    return flying and sample.now >= leg.reference.begins + grasp_time
