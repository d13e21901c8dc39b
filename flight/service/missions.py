"""The job behind `flight run`: fly a mission, and try again if the grasp misses."""

from flight.service.manoeuvre import Manoeuvre
from flight.service.sortie import Interrupted, Sortie
from flight.supervisor import Phase
from planner.mission import Mission
from planner.steps import GraspStep

CART_PATIENCE = 10.0  # s that the vehicle waits at `start` for a cart to come


async def run_mission(
    sortie: Sortie, mission: Mission, speed_scale: float = 1.0, method: str | None = None
) -> None:
    crew, cockpit, results = sortie.crew, sortie.cockpit, sortie.results
    results |= {"attempts": 0, "replans": 0}
    await crew.planner.call("check_mission", mission)
    await prepare(sortie, mission, speed_scale, method)
    for name in dict.fromkeys(step.object for step in mission.steps if isinstance(step, GraspStep)):
        if not crew.room.is_tracked(name):
            sortie.say(f"mocap does not see {name!r}, so it has to be where the mission says")
    for attempt in range(1, crew.config.retries + 2):
        await sortie.go_to_start()
        if attempt == 1 and not crew.room.is_cart_due():
            sortie.say("waiting for the cart", "waiting")
            await sortie.hover(CART_PATIENCE, crew.room.is_cart_due)
        leg = await crew.manoeuvre(cockpit.pose, method, speed_scale)
        results["attempts"], manoeuvre = attempt, Manoeuvre(sortie, leg, method)
        outcome = await manoeuvre.fly()
        results["replans"] += manoeuvre.chase.replans
        how = {"method": method or crew.planner.bundle["method"], "speed_scale": speed_scale}
        for grasp in manoeuvre.grasps(outcome):
            cockpit.note("attempt", {"attempt": attempt, **how, **grasp})
        if manoeuvre.chase.failure:
            raise Interrupted(manoeuvre.chase.failure)
        if outcome != "missed":
            sortie.carry_on(Phase.HOVER)
            return
        sortie.say(f"attempt {attempt} missed")
        manoeuvre.go_back_to_miss()
    raise Interrupted(f"the grasp missed {crew.config.retries + 1} times")


async def prepare(sortie: Sortie, mission: Mission, speed_scale: float, method: str | None) -> None:
    """Check the vehicle, and plan the whole flight once, so that a hopeless one never starts."""
    await sortie.enter(mission)
    at_start = await sortie.rehearse_way_to_start()
    rehearsed = await sortie.crew.manoeuvre(at_start, method, speed_scale, rehearsal=True)
    await sortie.crew.route("landing", rehearsed.end)
