import json

import numpy as np
import pytest

from common.cli import run
from sim.cli import app
from sim.simulator import Simulator


@pytest.fixture
def sim(capsys):
    """Return a function that runs the command, and returns its exit code and its JSON."""

    def command(*arguments):
        code = run(app, [*map(str, arguments), "--json"])
        return code, json.loads(capsys.readouterr().out)

    return command


@pytest.fixture
def too_heavy(examples, edited):
    return edited(examples / "grasp.toml", "mass = 0.06", "mass = 1.5")


def test_the_example_flies_and_is_the_default(sim, examples):
    code, outcome = sim("fly")
    assert code == 0
    assert [outcome[key] for key in ("contact", "lift", "complete", "transfers")] == [1, 1, 1, 0]
    assert sim("fly", examples / "grasp.toml") == (code, outcome)
    assert sim("fly", "--seed", 5)[1]["grasp_speed"] != outcome["grasp_speed"]


def test_a_second_vehicle_flies_with_no_other_change(sim, examples):
    code, outcome = sim("fly", "--vehicle", examples / "heavy-vehicle.toml")
    assert (code, outcome["complete"]) == (0, True)


def test_a_failed_flight_exits_with_1(sim, too_heavy):
    code, outcome = sim("fly", too_heavy)
    assert (code, outcome["complete"]) == (1, False)


def test_evaluation_reports_the_agreed_figures(sim):
    code, summary = sim("evaluate", "--suite", "swoop", "--scenes", 6)
    assert (code, summary["scenes"]) == (0, 6)
    assert summary["contact"] >= summary["lift"] >= summary["complete"] > 0
    assert summary["complete"] + sum(summary["failures"].values()) == 6
    assert 1 < summary["mean_duration"] < 6
    assert summary["mean_grasp_speed"] > 1.3
    assert summary["mean_optimizer_calls"] >= 1
    assert summary["episodes_per_second"] > 0
    assert np.all(
        np.diff([summary["planning_ms"][key] for key in ("p50", "p90", "p99", "max")]) >= 0
    )


def test_results_do_not_depend_on_the_number_of_workers(sim):
    alone, shared = (sim("evaluate", "--scenes", 33, "--workers", n)[1] for n in (1, 2))
    for key in ("complete", "mean_duration", "mean_grasp_speed"):
        assert alone[key] == shared[key]


def test_a_saved_failure_flies_as_it_did(sim, too_heavy, tmp_path, monkeypatch):
    outcomes, fly = [], Simulator.fly_many

    def fly_and_note(*arguments, **options):
        flights = fly(*arguments, **options)
        outcomes.extend(flight.outcome for flight in flights)
        return flights

    monkeypatch.setattr(Simulator, "fly_many", fly_and_note)
    folder = tmp_path / "failures"
    code, summary = sim(
        "evaluate", too_heavy, "--scenes", 2, "--seed", 7, "--save-failures", folder
    )
    assert (code, summary["complete"], summary["mean_duration"]) == (0, 0, None)
    evaluated = [outcome.to_json() for outcome in outcomes[-2:]]
    assert evaluated[0]["grasp_speed"] != evaluated[1]["grasp_speed"]
    assert [sim("fly", path)[1] for path in sorted(folder.iterdir())] == evaluated


def test_the_plain_summary_gives_intervals_and_causes(too_heavy, capsys):
    assert run(app, ["evaluate", str(too_heavy)]) == 0
    out, err = capsys.readouterr()
    assert "95% interval" in out
    assert "failed" in out
    assert "100%" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fly", "absent.toml"], "absent.toml"),
        (["fly", "{floating}"], "grasp.toml: object[1].center leaves it standing on nothing"),
        (["fly", "--seed", "-1"], "--seed"),
        (["evaluate", "{floating}"], "grasp.toml: object[1].center"),
        (["evaluate", "{floating}", "--suite", "swoop"], "choose one"),
        (["evaluate", "--suite", "swop"], "swoop"),
        (["evaluate", "--scenes", "0"], "--scenes"),
        (["evaluate", "--save-failures", "{floating}"], "grasp.toml"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(examples, edited, capsys, arguments, message):
    floating = edited(examples / "grasp.toml", "[0.0, 0.0, 0.6]", "[0.0, 0.0, 0.9]")
    assert run(app, [argument.format(floating=floating) for argument in arguments]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[-1].startswith("error: ")
    assert message in err.splitlines()[-1]
