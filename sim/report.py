"""The report on one simulated flight."""

from pathlib import Path

import numpy as np

from common.vectors import UP, ZERO
from flight.report.flown import (
    flown_samples,
    limits_section,
    millimetres,
    rotation,
    tracking_section,
)
from flight.report.page import Figures, Section, Verdict, write_page
from flight.report.plots import BLUE, GREY, ORANGE, Timeline
from flight.report.scene import Body, Scene, Solid, Trail, View
from planner.trajectory import Samples
from sim.camera import CLOSE_ELEVATION, side_bearing
from sim.geometry import COLOURS, ROD_COLOUR, ROD_RADIUS, Link, lay_out
from sim.posing import in_world, pose_links
from sim.simulator import Flight
from sim.watching import handled_objects


def write_report(flight: Flight, title: str, path: Path) -> None:
    """Write one HTML file that needs no network. The flight's frames must have been recorded."""
    trajectory, outcome = flight.trajectory, flight.outcome
    if not trajectory.ok:
        section = Section("No safe trajectory was found, so nothing flew", [str(trajectory.reason)])
        write_page(path, title, [section], Verdict("Refused", good=False))
        return
    plant, t = flight.frames["plant"], flight.frames["t"]
    planned = trajectory.sample(t)
    flown = flown_samples(
        t, plant["p_WB"], plant["q_WB"], plant["v_WB"], plant["e"], trajectory.tool_drop
    )
    timeline = Timeline(t, flight.frames["phase"], trajectory.events)
    sections = [
        Section("Outcome", [_key_figures(flight, planned, flown)]),
        Section("Simulated flight", [_scene(flight, planned, flown)]),
        tracking_section(timeline, planned, flown),
        limits_section(timeline, flight.mission, flight.vehicle, trajectory, flown),
    ]
    verdict = "Complete" if outcome.complete else f"Failed: {outcome.failure}"
    write_page(path, title, sections, Verdict(verdict, outcome.complete))


def bodies(flight: Flight) -> dict[str, Body]:
    """Return each link and rod, posed in the world at every frame.

    Frames record only the objects that are handled, so the others stay where they began.
    """
    mission, plant = flight.mission, flight.frames["plant"]
    free = {"frame": (plant["p_WB"], rotation(plant["q_WB"]))}
    for row, index in enumerate(handled_objects(mission)):
        free[f"object{index}"] = (
            plant["objects"][:, row, :3],
            rotation(plant["objects"][:, row, 3:]),
        )
    layout = lay_out(mission, flight.vehicle, flight.draws)
    poses = pose_links(layout.links, plant, flight.frames["t"], free)
    solids = {link.name: _solids(link) for link in layout.links}
    for number, rod in enumerate(layout.rods):
        elbow = in_world(poses[rod.upper_arm], np.array(rod.elbow))
        along = in_world(poses["platform"], np.array(rod.wrist)) - elbow
        # Half a turn about the bisector takes -z to the rod, which never points straight up.
        bisector = along / np.linalg.norm(along, axis=1, keepdims=True) - UP
        poses[f"rod{number}"] = elbow, rotation(np.insert(bisector, 0, 0.0, axis=1))
        size, end = (ROD_RADIUS,) * 3, (0.0, 0.0, -rod.length)
        solids[f"rod{number}"] = [Solid("capsule", size, ROD_COLOUR, ZERO, end)]
    return {
        name: Body(solids[name], position, turn.as_quat(scalar_first=True))
        for name, (position, turn) in poses.items()
    }


def _solids(link: Link) -> list[Solid]:
    return [Solid(s.form, s.half_size, COLOURS[s.material], s.position, s.end) for s in link.shapes]


def _key_figures(flight: Flight, planned: Samples, flown: Samples) -> Figures:
    trajectory, outcome, t = flight.trajectory, flight.outcome, flight.frames["t"]
    figures = {
        "Duration": f"{trajectory.duration:.2f} s",
        "Planning": f"{trajectory.planning_ms:.1f} ms",
    }
    errors = millimetres(flown.tool - planned.tool)
    for kind in dict.fromkeys(event.kind for event in trajectory.events):
        instants = [event.t for event in trajectory.events if event.kind == kind]
        if kind == "grasp":
            figures["Contact"] = f"at {outcome.grasp_speed:.2f} m/s" if outcome.contact else "none"
            figures["Lifted"] = "yes" if outcome.lift else "no"
        elif kind in ("place", "throw"):
            figures["Transferred"] = str(outcome.transfers)
        figures[f"Tool error at {kind}"] = f"{np.interp(instants, t, errors).max():.1f} mm"
    body_error = millimetres(flown.position - planned.position)
    figures["Largest body error"] = f"{body_error[t >= 0].max():.0f} mm"
    figures["Ends from the goal"] = f"{body_error[-1]:.0f} mm"
    figures["Seed"] = str(flight.draws.seed)
    return Figures(figures)


def _scene(flight: Flight, planned: Samples, flown: Samples) -> Scene:
    room, bearing = flight.mission.room, side_bearing(flight.trajectory)
    low, high = planned.position.min(axis=0), planned.position.max(axis=0)
    low[2] = 0.0
    whole = 0.4 * np.linalg.norm(high - low) + 2 * flight.vehicle.body.radius
    close = 1.15 * (flight.vehicle.tool_drop - flight.vehicle.arm.rest[2])
    views = [
        View("Whole flight", (low + high) / 2, float(whole), bearing, 0.4),
        View("Gripper", 0.6 * flown.tool + 0.4 * flown.position, close, bearing, CLOSE_ELEVATION),
    ]
    trails = [
        Trail("planned body", planned.position, GREY),
        Trail("planned tool", planned.tool, "#c3b49c"),
        Trail("flown body", flown.position, BLUE, grows=True),
        Trail("flown tool", flown.tool, ORANGE, grows=True),
    ]
    posed, floor = list(bodies(flight).values()), (room.min, room.max)
    return Scene(flight.frames["t"], posed, trails, views, floor, flight.trajectory.events)
