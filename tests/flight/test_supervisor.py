from itertools import combinations, product
from pathlib import Path

from flight.signals import Request
from flight.supervisor import NO_EVENT, REQUESTS, RULES, TRANSITIONS, Event, Phase, next_phase


def after(phase, *happening):
    return next_phase(phase, tuple(event in happening for event in Event))


def test_every_pair_follows_the_table_or_changes_nothing():
    for phase, event in product(Phase, Event):
        listed = (phase, event) in TRANSITIONS
        expected = (TRANSITIONS[phase, event], event) if listed else (phase, NO_EVENT)
        assert after(phase, event) == expected, (phase, event)


def test_of_simultaneous_events_the_most_severe_that_applies_wins():
    for phase, (severe, mild) in product(Phase, combinations(Event, 2)):
        winner = severe if (phase, severe) in TRANSITIONS else mild
        assert after(phase, severe, mild) == after(phase, winner), (phase, severe, mild)


def test_every_phase_can_be_reached_from_waiting():
    reached = {Phase.WAITING}
    for _ in Phase:
        reached |= {to for (phase, _), to in TRANSITIONS.items() if phase in reached}
    assert reached == set(Phase)


def test_a_fault_outranks_a_new_plan():
    for fault in (Event.MOCAP_LOST, Event.TRACKING_LOST, Event.HOLD_REQUESTED):
        assert after(Phase.EXECUTE, fault, Event.PLAN_RECEIVED)[0] != Phase.EXECUTE


def test_the_pilot_and_the_kill_switch_win_over_everything_in_every_phase():
    for phase, event in product(set(Phase) - {Phase.WAITING, Phase.PILOT}, Event):
        for order in (Event.KILLED, Event.PILOT_TOOK_OVER):
            assert after(phase, order, event)[0] == Phase.PILOT


def test_control_that_was_given_up_returns_only_after_disarming():
    for (phase, event), target in TRANSITIONS.items():
        if phase in (Phase.PILOT, Phase.FAILSAFE) and event != Event.DISARMED:
            assert target == Phase.PILOT
    silent = {phase for phase, request in REQUESTS.items() if request == Request.SILENT}
    assert silent == {Phase.WAITING, Phase.PREFLIGHT, Phase.PILOT, Phase.FAILSAFE}


def test_nothing_but_an_ordered_take_off_arms():
    arming = [pair for pair, target in TRANSITIONS.items() if REQUESTS[target] == Request.ARM]
    assert arming == [(Phase.PREFLIGHT, Event.TAKEOFF_RECEIVED)]


def test_the_docs_list_every_rule():
    def names(group):
        return ", ".join(item.name.lower() for item in group)

    page = (Path(__file__).parents[2] / "docs" / "service.md").read_text(encoding="utf-8")
    for phases, events, target in RULES:
        assert f"| {names(phases)} | {names(events)} | {target.name.lower()} |" in page
