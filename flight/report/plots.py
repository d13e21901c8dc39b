"""Signals against time, shaded by phase.

Figures are plain dicts, since Plotly's validating classes would take most of a report's time.
"""

import html
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from common.records import Array
from flight.report.page import Plot
from flight.supervisor import Phase

BLUE, ORANGE, GREY, RED, INK = "#1f6fd0", "#e8850c", "#7b8594", "#cf2e3a", "#1d2530"

_SHADES = {
    **dict.fromkeys(Phase, "#e4e6ea"),  # on the ground
    Phase.HOVER: "#f1f2f5",
    Phase.EXECUTE: "#edf5ff",
    **dict.fromkeys((Phase.TAKEOFF, Phase.LAND), "#ecf8ee"),
    **dict.fromkeys((Phase.HOLD, Phase.ABORT, Phase.DESCEND), "#fff3d6"),
    **dict.fromkeys((Phase.PILOT, Phase.FAILSAFE), "#ffe2e2"),
}
_NARROWEST_LABELLED = 0.08  # of the time axis


class Line(NamedTuple):
    name: str
    values: Array  # one for each time; NaN leaves a gap
    colour: str = BLUE
    dashed: bool = False


class Timeline(NamedTuple):
    """What the plots of one flight share."""

    t: Array  # s, rising
    phases: Array  # the Phase at each time
    marks: Sequence[tuple[str, float]] = ()  # named instants


def time_plot(
    title: str,
    unit: str,
    timeline: Timeline,
    lines: Sequence[Line],
    limits: Mapping[str, float] | None = None,
) -> Plot:
    t = np.round(timeline.t, 4)
    traces = [_trace(t, line) for line in lines]
    for name, limit in (limits or {}).items():
        traces.append(_trace(t[[0, -1]], Line(f"{name} {limit:.3g}", np.full(2, limit), RED, True)))
    shapes, labels = _shading(timeline)
    for name, instant in timeline.marks:
        stroke = {"color": INK, "width": 1, "dash": "dot"}
        shapes.append(_upright("line", instant, instant, line=stroke))
        labels.append(_label(name, instant, INK))
    axis = {"gridcolor": "rgba(29,37,48,0.08)", "zeroline": False}
    layout = {
        "height": 270,
        "margin": {"l": 52, "r": 12, "t": 22, "b": 58},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "xaxis": {**axis, "range": t[[0, -1]], "ticksuffix": " s", "hoverformat": ".3f"},
        "yaxis": {**axis, "title": {"text": as_text(unit)}, "rangemode": "tozero"},
        "legend": {"orientation": "h", "x": 0, "y": -0.14},
        "showlegend": True,
        "hovermode": "x unified",
        "shapes": shapes,
        "annotations": labels,
    }
    return Plot(title, {"data": traces, "layout": layout}, timed=True)


def as_text(text: str) -> str:
    """Return a string that Plotly shows as it is, though it hold tags."""
    return html.escape(text, quote=False)


def _trace(t: Array, line: Line) -> dict[str, Any]:
    return {
        "x": t,
        "y": np.round(line.values, 4),
        "name": as_text(line.name),
        "mode": "lines",
        "line": {"color": line.colour, "width": 1.6, "dash": "5px,3px" if line.dashed else "solid"},
    }


def _shading(timeline: Timeline) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    t, shapes, labels = timeline.t, [], []
    changes = np.flatnonzero(np.diff(timeline.phases)) + 1
    for first, last in pairwise([0, *changes, len(t) - 1]):
        phase = Phase(timeline.phases[first])
        fill = {"fillcolor": _SHADES[phase], "line": {"width": 0}, "layer": "below"}
        shapes.append(_upright("rect", t[first], t[last], **fill))
        if t[last] - t[first] >= _NARROWEST_LABELLED * (t[-1] - t[0]):
            labels.append(_label(phase.name.lower(), t[first], GREY) | {"xanchor": "left"})
    return shapes, labels


def _upright(form: str, begins: float, ends: float, **style: Any) -> dict[str, Any]:
    return {"type": form, "x0": begins, "x1": ends, "yref": "paper", "y0": 0, "y1": 1, **style}


def _label(text: str, t: float, colour: str) -> dict[str, Any]:
    place = {"x": t, "y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}
    return {"text": as_text(text), "font": {"size": 11, "color": colour}, **place}
