"""A machine's routers and classes are not in its text, so a machine that is read back finds them in the process."""

from dataclasses import dataclass
from unittest.mock import patch

import pytest

from phasegate import load_machine
from phasegate.definition.data_classes import LOADED
from phasegate.definition.machine import machine_from_text
from phasegate.definition.routers import DECLARED

from support import standard

ON = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
OLD_SCHEMA = {"type": "object", "required": ["old"]}
OURS, THEIRS = {"A": str}, {"A": repr}


@dataclass
class Plan:
    steps: int


@pytest.fixture(autouse=True)
def _a_new_process():
    with patch.dict(LOADED, clear=True), patch.dict(DECLARED, clear=True):
        yield


def named(name="shop", state="A", **keys):
    return load_machine({"name": name, "states": {state: {"on": ON, **keys}}})


def test_a_machine_that_is_read_back_has_the_latest_routers_and_each_declared_one_its_own():
    assert (named().is_a_workflows, named().routers) == (False, {})
    first, second = named().with_routers(THEIRS), named().with_routers(OURS)
    assert (first.routers, second.routers, named().routers, named().is_a_workflows) == (THEIRS, OURS, OURS, True)


def test_routers_are_lent_to_a_machine_of_the_same_name_that_has_none():
    ours, declared = named().with_routers(OURS), named(instructions="Old.").with_routers(THEIRS)
    others = named(instructions="Older."), machine_from_text(declared.text), named("other")
    named(instructions="Plain.").lend_to(others[0])
    assert not others[0].is_a_workflows
    for other in others:
        ours.lend_to(other)
    assert [other.routers for other in others] == [OURS, THEIRS, {}]


def test_a_class_is_lent_with_the_schema_that_its_state_had():
    @dataclass
    class Other:
        name: str

    ours = named(data=Plan)
    others = named(data=OLD_SCHEMA), named(), named(state="B"), named(data=Other)
    for other in others:
        ours.lend_to(other)
    assert [[lent.cls for lent in machine_from_text(other.text).classes] for other in others] == [
        [Plan],
        [Plan],
        [],
        [Other],
    ]
    assert (others[0].classes[0].schema, others[1].classes) == (OLD_SCHEMA, ours.classes)


def test_a_class_judges_its_own_state_and_those_below_it_that_have_its_schema():
    (named_class,) = named(data=Plan).classes
    schemas = (named_class.schema,)
    assert [named_class.judges(path, schemas) for path in ("A", "A.B", "AB")] == [True, True, False]
    assert not named_class.judges("A", (OLD_SCHEMA,))


def test_a_branchs_class_is_known_by_its_path():
    assert [found.path for found in named(parallel={"style": {"data": Plan}}).classes] == ["A.style"]


def test_a_backlog_with_other_jobs_keeps_its_own_classes():
    machine = standard(backlog={"verify": "true"}, INIT={"data": Plan})
    LOADED.clear()
    assert [found.cls for found in machine.with_jobs(2).classes] == [Plan]


def test_classes_and_routers_are_no_part_of_a_machines_identity():
    machine = named(data=Plan).with_routers(OURS)
    assert len({machine, machine_from_text(machine.text)}) == 1
