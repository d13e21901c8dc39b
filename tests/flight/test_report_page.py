import numpy as np
import plotly.graph_objects as go
import pytest

from flight.report.flown import flown_samples
from flight.report.page import Figures, Plot, Section, Table, Verdict, write_page
from flight.report.plots import Line, Timeline, time_plot
from flight.report.scene import Body, Scene, Solid, Trail, View
from flight.supervisor import Phase
from tests.browser import ask, needs_chromium

T = np.linspace(0, 4, 41)
PHASES = np.where(T < 1, Phase.HOVER, Phase.EXECUTE)
MARKUP = '</script><b class="x">R&amp;D {{ 1 }} é</b><!--'


def scene(name="ball", floor=5.0):
    path = np.outer(T, (1, 0, 0))
    ball = Body([Solid("sphere", (0.1, 0.1, 0.1), (1, 0, 0))], path)
    views = [View(name, (2, 0, 0), 0.5, 1.0, 0.3)]
    corners = (-floor, -floor, 0), (floor, floor, 3)
    return Scene(T, [ball], [Trail(name, path, "#0000ff", True)], views, corners, [(name, 2.0)])


def test_a_time_plot_is_shaded_by_phase_and_shows_marks_and_limits():
    timeline = Timeline(T, PHASES, [("grasp", 2.5)])
    plot = time_plot("Speed", "m/s", timeline, [Line("flown", T)], {"max": 3.0})
    figure = go.Figure(plot.figure)  # which checks every key against Plotly's schema
    assert [(shape.x0, shape.x1) for shape in figure.layout.shapes] == [(0, 1), (1, 4), (2.5, 2.5)]
    assert [label.text for label in figure.layout.annotations] == ["hover", "execute", "grasp"]
    assert list(figure.data[1].y) == [3.0, 3.0]


def test_flown_samples_recover_a_steady_roll():
    half_angle, still = 0.5 * 0.3 * T, np.zeros((len(T), 3))
    q_WB = np.column_stack([np.cos(half_angle), np.sin(half_angle), still[:, :2]])
    flown = flown_samples(T, still, q_WB, still, still, drop=0.1)
    assert flown.tilt_rate == pytest.approx(0.3, rel=1e-3)
    assert flown.thrust == pytest.approx(9.81)
    assert flown.tool[-1] == pytest.approx([0, 0.1 * np.sin(1.2), -0.1 * np.cos(1.2)])


@pytest.mark.parametrize(("floor", "grid"), [(0.2, 1), (30, 1), (300, 10), (1e5, 10_000)])
def test_a_large_floor_gets_a_coarser_grid(floor, grid):
    assert scene(floor=floor).grid == grid


@needs_chromium
def test_text_stays_text_everywhere(tmp_path):
    timeline = Timeline(T, PHASES, [(MARKUP, 2.0)])
    blocks = [
        MARKUP,
        Figures({MARKUP: MARKUP}),
        Table([MARKUP], [[MARKUP]]),
        scene(MARKUP),
        time_plot(MARKUP, MARKUP, timeline, [Line(MARKUP, T)]),
        Plot("Any Plotly figure", go.Figure(go.Bar(y=[1, 2]))),
    ]
    write_page(tmp_path / "page.html", MARKUP, [Section(MARKUP, blocks)], Verdict(MARKUP, True))
    shown, bold, bars = ask(
        tmp_path / "page.html",
        """const places = `h1, h2, p, dt, dd, th, td, .views span, .legend span:first-child,
          .timed figcaption, .legendtext, .timed .ytitle, .annotation:last-child text`;
        return [all(places).map((e) => e.textContent), all("b").length, all(".point").length];""",
    )
    assert shown == [MARKUP] * 14
    assert (bold, bars) == (0, 2)


@needs_chromium
def test_the_player_plays_pauses_scrubs_and_slows_and_plots_zoom_together(tmp_path):
    plots = [time_plot(name, "m", Timeline(T, PHASES), [Line("x", T)]) for name in "ab"]
    write_page(tmp_path / "page.html", "Ball", [Section("Flight", [scene(), *plots])])
    times, red, zoomed = ask(
        tmp_path / "page.html",
        """const [[play], [slider], [speed], [mark], [canvas], charts] =
          [".play", "input", "select", ".mark", "canvas", ".chart"].map(all);
        const times = [], red = [], gl = canvas.getContext("webgl"), rgba = new Uint8Array(4);
        function after100ms() {
          step(100);
          times.push(parseFloat(all("output")[0].value));
          gl.readPixels(canvas.width / 2, canvas.height / 2, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, rgba);
          red.push(rgba[0] > 100 && rgba[1] < 50);
        }
        speed.value = "1"; play.click(); after100ms();
        speed.value = "0.25"; after100ms();
        play.click(); after100ms();
        slider.value = 3; slider.dispatchEvent(new Event("input")); after100ms();
        mark.click(); after100ms();
        speed.value = "auto"; play.click(); after100ms();
        await Plotly.relayout(charts[0], { "xaxis.range": [1, 2] });
        return [times, red, charts[1].layout.xaxis.range];""",
    )
    assert times == [0.1, 0.125, 0.125, 3.0, 2.0, 2.008]
    assert red == [False] * 4 + [True] * 2  # the ball passes the middle of the view at its mark
    assert zoomed == [1, 2]
