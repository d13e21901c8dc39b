"""Runs each study that has no stored finding, and writes them all as one page."""

from pathlib import Path

import msgspec

from common.cli import say
from flight.report.page import Section, Table, write_page
from training import store
from training.study import critic_insight, landscape, outcomes
from training.study.findings import Bench, Finding

STUDIES = (
    outcomes.methods,
    outcomes.selection,
    landscape.minima,
    outcomes.feedback,
    landscape.consistency,
    landscape.predictability,
    landscape.waypoints,
    critic_insight.calibration,
    critic_insight.contributions,
)


def run_studies(bench: Bench, page: Path) -> list[Finding]:
    findings = []
    for study in STUDIES:
        path = bench.run.folder / "study" / f"{study.__name__}-{bench.scenes}.json"
        if not path.exists():
            say(f"Study: {study.__name__}")
            store.write_whole(path, msgspec.json.encode(study(bench)))
        findings.append(msgspec.json.decode(path.read_bytes(), type=Finding))
    write_page(page, "Studies of the prior and the critic", list(map(_section, findings)))
    return findings


def _section(finding: Finding) -> Section:
    verdict = "The results here agree." if finding.agrees else "The results here do not show that."
    return Section(
        finding.title,
        [
            finding.method,
            f"The paper (Deng et al., arXiv 2609.18153): {finding.paper} {verdict}",
            Table(finding.header, finding.rows),
            *finding.plots,
        ],
    )
