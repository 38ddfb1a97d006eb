"""The engine's fixed numbers and names, which the manual states and the trail stores."""

from phasegate.engine import attempts, budgets, fallback, rules, stops
from phasegate.engine.notices import Occasion


def test_the_thresholds():
    assert (attempts.MOST_INTERRUPTIONS, fallback.LONGEST_WAIT) == (10, 900)


def test_the_names():
    assert budgets.RULES == ("cost-limit", "token-limit", "time-limit")
    assert (rules.FAULT, rules.CHILD_STOPPED, rules.OPEN_ERRORS) == ("fault", "child-stopped", "open-errors")
    assert [occasion.value for occasion in Occasion] == ["waiting", "stopped", "completed", "red-base"]
    assert (stops.EXIT_CANCELLED, stops.exit_code_of("HALTED"), rules.Rule("r", "t", "A", "B").cell) == (130, 6, None)
