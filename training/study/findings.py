"""What a study returns: plain data, which can be stored and drawn later."""

from typing import NamedTuple

import msgspec

from flight.report.page import Plot
from planner.bundle import Bundle
from training.run import Run


class Bench(NamedTuple):
    run: Run
    bundle: Bundle
    scenes: int  # for the studies that fly; the others take a share of it


class Finding(msgspec.Struct, kw_only=True):
    title: str
    method: str
    paper: str  # what Deng et al. (arXiv 2609.18153) report
    agrees: bool  # whether the measurements here bear that out
    header: list[str]
    rows: list[list[str]]
    plots: list[Plot]
