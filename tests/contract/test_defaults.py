"""A stored record leaves out each field that has its default, so a changed default would change what is stored."""

import attrs
import pytest

from phasegate.contract import assignment, events, faults, ledger, sights, step, trail
from phasegate.contract.error_report import Severity
from phasegate.definition.machine import RESUMABLE, STOPS, Limits, Machine, Retry, State
from phasegate.engine import budgets, counters, files, handoff, join, metrics, model, position, task_results

MODULES = [assignment, events, faults, ledger, sights, step, trail]
MODULES += [budgets, counters, files, handoff, join, metrics, model, position, task_results]
RECORDS = [cls for m in MODULES for cls in vars(m).values() if isinstance(cls, type) and cls.__module__ == m.__name__]
RECORDS = list(filter(attrs.has, RECORDS))
EMPTY = {"str": "", "int": 0, "float": 0, "bool": False, "tuple": (), "Mapping": {}, "dict": {}, "list": []}
OTHERS = {"author": events.Author.AGENT, "step": 1, "item": None, "entries": ledger.Entries()}


def default_of(field):
    return field.default.factory() if isinstance(field.default, attrs.Factory) else field.default


@pytest.mark.parametrize("record", [*RECORDS, State, Machine], ids=lambda record: record.__name__)
def test_a_field_that_is_left_out_is_none_or_empty_as_its_type_says(record):
    for field in (field for field in attrs.fields(record) if field.default is not attrs.NOTHING):
        default, kind = default_of(field), field.type.__name__ if isinstance(field.type, type) else str(field.type)
        name = kind.partition("[")[0].rpartition(".")[2]
        if kind.endswith("| None"):
            assert default is None, field.name
        elif name in EMPTY and (record, field.name) != (position.Position, "step"):
            assert (default, default is None) == (EMPTY[name], False), field.name
        elif attrs.has(type(default)):
            assert default == type(default)(), field.name
        else:
            assert default == OTHERS[field.name], field.name


def test_the_limits_and_the_retries_of_a_machine_that_sets_none():
    assert (Limits(), Retry()) == (Limits(3, 2, 3, 50, 50, None, 100, None, None, None), Retry((0, 2, 8), 21_600))


def test_the_words_that_are_stored():
    for words in (events.Author, trail.Kind):
        assert [word.value for word in words] == [word.name.lower() for word in words]
    assert (sights.NO_CHANGE, sights.STALE_GATE, sights.PATH_VIOLATION) == ("no-change", "stale-gate", "path-violation")
    assert trail.RETRY_RULES == ("retry", "fallback")
    assert [word.value for word in Severity] == ["P1", "P2", "P3"]
    assert (("COMPLETED", "FAILED", "ESCALATED", "HALTED", "CANCELLED"), STOPS[1:4]) == (STOPS, RESUMABLE)


def test_a_transition_always_has_its_six_keys():
    always = dict.fromkeys(["source", "code", "target", "rule", "reason", "outcome"])
    entry = trail.Entry("r", 1, 2, trail.Kind.TRANSITION)
    assert entry.to_dict() == {"run_id": "r", "seq": 1, "at": 2, "kind": "transition"} | always
