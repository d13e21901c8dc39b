"""One HTML file that needs no network. Every string given here is shown as text, never markup."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from flight.report.scene import Scene


class Figures(NamedTuple):
    """Key figures, as a row of cards."""

    values_by_label: Mapping[str, str]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Plot(NamedTuple):
    """Plotly reads tags in a figure's own strings: pass users' text through `plots.as_text`."""

    title: str
    figure: Any  # a Plotly figure, or the same as a dict
    timed: bool = False  # whether it shares its x axis with the page's scene and other timed plots


class Section(NamedTuple):
    title: str
    blocks: Sequence[str | Figures | Table | Plot | Scene]  # a string is a paragraph


class Verdict(NamedTuple):
    text: str
    good: bool


def write_page(
    path: Path, title: str, sections: Sequence[Section], verdict: Verdict | None = None
) -> None:
    """Neighbouring plots stand side by side. Plotly is embedded only if there are any."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["json"] = to_json_plotly  # escapes whatever could end a script element
    environment.filters["kind"] = lambda block: type(block).__name__
    has_plots = any(isinstance(block, Plot) for section in sections for block in section.blocks)
    html = environment.from_string(_asset("page.html")).render(
        title=title,
        verdict=verdict,
        sections=sections,
        asset=_asset,
        plotly=get_plotlyjs() if has_plots else "",
    )
    # A file name may hold bytes that are not text.
    path.write_text(html, encoding="utf-8", errors="replace")


def _asset(name: str) -> str:
    return (files("flight.report") / name).read_text(encoding="utf-8")
