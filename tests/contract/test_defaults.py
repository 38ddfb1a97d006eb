"""Defaults and words that stored data depends on. test_stored_keys.py pins those of the records."""

from phasegate.contract import events, scans, trail
from phasegate.contract.error_report import Severity
from phasegate.definition.machine import RESUMABLE, STOPS, Limits, Retry


def test_the_limits_and_the_retries_of_a_machine_that_sets_none():
    assert (Limits(), Retry()) == (Limits(3, 2, 3, 50, 50, None, 100, None, None, None), Retry((0, 2, 8), 21_600))


def test_the_words_that_are_stored():
    for words in (events.Author, trail.Kind):
        assert [word.value for word in words] == [word.name.lower() for word in words]
    assert (scans.NO_CHANGE, scans.STALE_GATE, scans.PATH_VIOLATION) == ("no-change", "stale-gate", "path-violation")
    assert trail.RETRY_RULES == ("retry", "fallback")
    assert [word.value for word in Severity] == ["P1", "P2", "P3"]
    assert (("COMPLETED", "FAILED", "ESCALATED", "HALTED", "CANCELLED"), STOPS[1:4]) == (STOPS, RESUMABLE)


def test_a_transition_always_has_its_six_keys():
    always = dict.fromkeys(["source", "code", "target", "rule", "reason", "outcome"])
    entry = trail.Entry("r", 1, 2, trail.Kind.TRANSITION)
    assert entry.to_dict() == {"run_id": "r", "seq": 1, "at": 2, "kind": "transition"} | always
