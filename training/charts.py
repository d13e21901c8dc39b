"""The plots of learning curves and studies."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from flight.report.page import Plot


def lines(
    title: str, x_title: str, y_title: str, series: Mapping[str, tuple[ArrayLike, ArrayLike]]
) -> Plot:
    traces = [
        {"name": name, "x": x, "y": y, "mode": "lines+markers"} for name, (x, y) in series.items()
    ]
    return _plot(title, traces, x_title, y_title)


def bars(title: str, y_title: str, series: Mapping[str, Mapping[str, float]]) -> Plot:
    traces = [
        {"type": "bar", "name": name, "x": list(heights), "y": list(heights.values())}
        for name, heights in series.items()
    ]
    return _plot(title, traces, "", y_title)


def boxes(title: str, y_title: str, series: Mapping[str, ArrayLike]) -> Plot:
    traces = [{"type": "box", "name": name, "y": y} for name, y in series.items()]
    return _plot(title, traces, "", y_title)


def _plot(title: str, traces: list[dict[str, Any]], x_title: str, y_title: str) -> Plot:
    layout = {
        "height": 320,
        "margin": {"l": 60, "r": 12, "t": 30, "b": 50},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "xaxis": {"title": {"text": x_title}, "automargin": True},
        "yaxis": {"title": {"text": y_title}, "rangemode": "tozero"},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
    }
    return Plot(title, {"data": traces, "layout": layout})
