from itertools import combinations, product

from flight.supervisor import NO_EVENT, TRANSITIONS, Event, Phase, next_phase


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
