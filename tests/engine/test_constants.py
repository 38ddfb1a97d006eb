"""The engine's fixed numbers and names, which the manual states and the trail stores."""

from attrs import evolve

from phasegate.engine import attempts, budgets, decide, fallback, rules, stops
from phasegate.engine.notices import Notice, Occasion
from phasegate.engine.position import Position


def test_the_thresholds():
    assert (attempts.MOST_INTERRUPTIONS, fallback.LONGEST_WAIT) == (10, 900)


def test_the_names():
    assert budgets.RULES == ("cost-limit", "token-limit", "time-limit")
    assert (rules.FAULT, rules.CHILD_STOPPED, rules.OPEN_ERRORS) == ("fault", "child-stopped", "open-errors")
    assert [occasion.value for occasion in Occasion] == ["waiting", "stopped", "completed", "red-base"]
    assert (stops.EXIT_CANCELLED, stops.exit_code_of("HALTED"), rules.Rule("r", "t", "A", "B").cell) == (130, 6, None)


def test_the_version_of_the_rules_and_what_a_notice_is_for():
    notice = Notice(Position("r", "WORK", 3), "The task.")
    assert (decide.RULES, notice.id, notice.for_on_stop, notice.red_base) == (3, "r#3", False, None)
    assert evolve(notice, red_base="A test fails.").event is Occasion.RED_BASE
