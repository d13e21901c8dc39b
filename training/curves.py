"""The learning curves of the networks that a run has fitted so far."""

from pathlib import Path

from flight.report.page import Section, write_page
from training import charts, store


def write_curves(folder: Path) -> None:
    plots = []
    for path in sorted((folder / "networks").glob("*.npz"), key=lambda path: path.stat().st_mtime):
        step, loss, held_out = store.load(path)["curve"].T
        series = {"training": (step, loss), "held out": (step, held_out)}
        plots.append(charts.lines(path.stem, "step", "loss", series))
    note = (
        "The critic's training loss includes its pair and order terms; its held-out loss does not."
    )
    write_page(folder / "curves.html", "Learning curves", [Section("Networks", [note, *plots])])
