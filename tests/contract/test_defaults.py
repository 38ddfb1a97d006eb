"""Defaults and words that stored data depends on. test_stored_keys.py pins those of the records."""

from phasegate.contract import concerns, events, profiles, scans, tasks, trail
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


def test_the_words_that_trails_and_people_name_concerns_and_tasks_by():
    assert (concerns.UNREVIEWED, scans.FILES_CHANGED, scans.RED_BASE) == ("unreviewed", "files-changed", "red-base")
    assert concerns.OF_THE_FILES == ("gate-changed", "undoes-task", "large-file")
    assert tasks.MAY_CHANGE_TESTS == "(may change tests)"


def test_what_an_event_means_when_it_says_no_more():
    assert (events.Add(()).first, events.TaskMoved(1, tasks.Status.STOPPED, "").only_waits) == (False, False)
    assert events.added(events.CUT_OFF, events.CUT_OFF) == events.Usage(unpriced=2)


def test_a_closed_pipe_is_a_failure_and_the_signals_beside_it_are_retried():
    assert [profiles.read_status(status)[0] for status in (140, 141, 142)] == ["retry", "FAILURE", "retry"]
