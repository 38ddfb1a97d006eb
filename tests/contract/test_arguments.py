"""What a caller may hand over, up to each limit exactly."""

import math
import re
import time
from types import SimpleNamespace

import pytest

from phasegate import InvalidArgument
from phasegate.contract import sizes
from phasegate.contract.arguments import (
    checked_cost,
    checked_cwd,
    checked_id,
    checked_inputs,
    checked_tags,
    checked_text,
    input_variable,
    tags_from,
)
from phasegate.contract.clock import SYSTEM_CLOCK, checked_clock
from phasegate.contract.events import Usage, added, less
from phasegate.contract.meter import Meter, checked_usage
from phasegate.contract.tasks import checked_tasks


def test_the_size_limits():
    assert (sizes.MACHINE_BYTES, sizes.OUTCOME_BYTES) == (2**20, 2**20)
    assert (sizes.TASKS_FILE_BYTES, sizes.REPLY_BYTES) == (2**24, 2**26)
    assert (sizes.STATES, sizes.TASKS, sizes.DEPTH, sizes.NESTING) == (1_000, 10_000, 32, 10)
    assert (sizes.TASKS_FILE_LINES, sizes.TASKS_FILE_VALUES) == (100_000, 200_000)


def test_what_is_within_the_limits_is_kept_as_it_is(here):
    assert (checked_text(" ", "It", blank=True), len(checked_text("x" * 2**20, "It"))) == (" ", 2**20)
    assert (checked_id("x" * 200), bool(re.fullmatch("[0-9a-f]{12}", checked_id(None)))) == ("x" * 200, True)
    assert [checked_cwd(given) for given in (None, ".", here.parent)] == [str(here), str(here), str(here.parent)]
    assert (checked_inputs(None), checked_inputs({"a": 1, "b": 2})) == ({}, {"a": 1, "b": 2})
    assert input_variable("a b-é") == "PHASEGATE_INPUT_A_B_É"
    assert (checked_cost(0), checked_usage(None, None, None)) == (0, None)
    assert checked_usage(0.5, 0, 2**53 - 1) == Usage(0.5, 0, 2**53 - 1)
    assert [task.id for task in checked_tasks([{"text": "A", "id": 10**100 - 1}, "B"])] == ["9" * 100, "2"]


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (lambda: checked_text(1, "It"), "It must be text"),
        (lambda: checked_text(" ", "It"), "must not be blank"),
        (lambda: checked_text("x" * (2**20 + 1), "It"), "larger than the limit"),
        (lambda: checked_id(1), "A run's id must be text"),
        (lambda: checked_id("x" * 201), "at most 200"),
        (lambda: checked_id("a\nb"), "one line"),
        (lambda: checked_id("-a"), "no leading"),
        (lambda: checked_cwd(1), "must be a path"),
        (lambda: checked_cwd(__file__), "not a folder"),
        (lambda: checked_inputs([]), "must be a mapping"),
        (lambda: checked_inputs({"a": object()}), "`inputs` holds"),
        (lambda: checked_inputs({" ": 1}), "An input's name must not be blank"),
        (lambda: checked_inputs({"a-b": 1, "a_b": 2}), "would both be"),
        *((lambda cost=cost: checked_cost(cost), "US dollars") for cost in (True, "1", -0.1, math.inf, None, 10**400)),
        *((lambda count=count: checked_usage(0, count, 0), "whole number") for count in (True, 1.0, -1, 2**53)),
        (lambda: checked_clock(SimpleNamespace(now=1)), "A clock needs"),
        (lambda: checked_clock(SimpleNamespace(sleep=1)), "A clock needs"),
        (lambda: checked_tasks([{"text": "A", "id": 10**100}]), "Task 1's id must be text or a whole number"),
        (lambda: checked_tasks([{"text": "A", "needs": [True]}]), "Task 1's need must be text"),
        (lambda: checked_tasks([{"text": 1}]), "Task 1 must be text"),
    ],
)
def test_anything_else_is_refused_with_its_cause(call, why):
    with pytest.raises(InvalidArgument, match=why):
        call()


def test_the_clock_is_the_systems_unless_one_is_given(clock, monkeypatch):
    monkeypatch.setattr(time, "sleep", clock.sleep)
    before = clock.now()
    checked_clock(None).sleep(3)
    assert (checked_clock(clock), checked_clock(None), clock.now() - before) == (clock, SYSTEM_CLOCK, 3)


def test_usage_is_added_and_taken_away_figure_by_figure():
    assert added(Usage(0.1234567891, 1), None, Usage(None, 2, 3)) == Usage(0.123456789, 3, 3)
    assert (less(Usage(3, 5, 7), Usage(1, 2)), less(Usage(1), Usage(1))) == (Usage(2, 3, 7), None)


def test_a_meter_adds_up_until_it_is_cleared():
    meter = Meter()
    assert (meter.used, meter.plus(None), meter.plus(Usage(1))) == (None, None, Usage(1))
    for usage in (Usage(1), None, Usage(2, 5)):
        meter.add(usage)
    assert meter.used == Usage(3, 5)
    meter.clear()
    assert meter.used is None


def test_tags_are_short_lines_and_a_person_types_each_as_a_pair():
    assert (checked_tags(None), checked_tags({"a": "x" * 200})) == ({}, {"a": "x" * 200})
    assert tags_from(["team=shop", "query=a=b"]) == {"team": "shop", "query": "a=b"}
    for tags in (["a"], {"a": 1}, {"": "b"}, {"a": "b\nc"}, {"a": "x" * 201}):
        with pytest.raises(InvalidArgument, match="tag"):
            checked_tags(tags)
    for pairs in (["a=b", "a=c"], ["a"]):
        with pytest.raises(InvalidArgument, match="given twice, or has no value"):
            tags_from(pairs)
