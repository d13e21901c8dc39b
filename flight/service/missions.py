"""The job behind `flight run`: fly a mission, and try again if the grasp misses."""

from arm.grip import Grip
from flight.legs import Leg
from flight.service.sortie import SETTLING_TIME, Interrupted, Sortie
from flight.supervisor import Event, Phase
from planner.mission import Mission


async def run_mission(
    sortie: Sortie, mission: Mission, speed_scale: float = 1.0, method: str | None = None
) -> None:
    crew, cockpit = sortie.crew, sortie.cockpit
    sortie.results["attempts"] = 0
    await prepare(sortie, mission, speed_scale, method)
    for attempt in range(1, crew.config.retries + 2):
        await sortie.go_to_start()
        leg = await sortie.crew.route("manoeuvre", cockpit.pose, method, speed_scale)
        sortie.results["attempts"] = attempt
        outcome = await fly_manoeuvre(sortie, leg)
        for step, event in zip(mission.steps, leg.trajectory.events, strict=True):
            item = leg.mission.objects[mission.object_index(step.object)]
            cockpit.note(
                "attempt",
                {
                    "object": item.name,
                    "attempt": attempt,
                    "method": method or crew.planner.bundle["method"],
                    "speed_scale": speed_scale,
                    "serial": int(leg.reference.serial),
                    "t": float(leg.reference.begins) + event.t,
                    "object_position": item.center,
                    "outcome": outcome,
                },
            )
        if outcome != "missed":
            sortie.carry_on(Phase.HOVER)
            return
        sortie.say(f"attempt {attempt} missed")
    raise Interrupted(f"the grasp missed {crew.config.retries + 1} times")


async def prepare(sortie: Sortie, mission: Mission, speed_scale: float, method: str | None) -> None:
    """Check the vehicle, and plan the whole flight once, so that a hopeless one never starts."""
    sortie.enter(mission)
    at_start = await sortie.rehearse_way_to_start()
    await sortie.crew.route(
        "landing", (await sortie.crew.route("manoeuvre", at_start, method, speed_scale)).end
    )


async def fly_manoeuvre(sortie: Sortie, leg: Leg) -> str:
    """Fly it and the hover after it. Return "held", "missed", "snagged" or "aborted"."""
    cockpit, mission = sortie.cockpit, leg.mission
    for step in mission.steps:
        sortie.crew.carrying = mission.objects[mission.object_index(step.object)]
    try:
        await sortie.fly(leg, f"flying the mission: {leg.trajectory}", "execute")
        await sortie.hover(SETTLING_TIME)
    except Interrupted:
        if cockpit.sample.serial != leg.reference.serial:
            raise
        missed = cockpit.cause == Event.GRASP_MISSED and not sortie.called_off
        return "missed" if missed else "snagged" if cockpit.cause == Event.SNAGGED else "aborted"
    return "held" if not mission.steps or cockpit.sample.grip == Grip.HELD else "missed"
