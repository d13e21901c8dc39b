"""Pushing a bundle over a real sshd on loopback, to the service on the rig."""

from planner.bundle import SHIPPED_BUNDLE
from tests.benchmarks.wide.stopwatch import row
from tests.deploy.companion import Companion


def push(folder):
    with Companion() as companion:
        companion.install_prebuilt()
        for label, words in (
            ("push-model, with its restart", ("push-model", SHIPPED_BUNDLE)),
            ("rollback", ("rollback",)),
            ("status", ("status",)),
        ):
            row(f"deploy {label}", command=("deploy", *words, "vehicle", *companion.access))
