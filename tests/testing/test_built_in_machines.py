"""The built-in machines against tables written out here, and proof that any change to `standard` is noticed."""

import json

import pytest

from phasegate import Code, MachineError, RunStopped, TransientError, load_machine
from phasegate.analysis.samples import BUILDERS
from phasegate.testing import FakeClock, failure, partial, resume, simulate, success

# A cell with several targets has the default first. `!` marks one that is followed only after a halt.
TABLES = {
    "standard": """
        INIT     CONTROLLER  FAILED       INIT     INIT     HALTED
        WORK     TEST        FAILED       WORK     WORK     !WORK
        TEST     DONE        WORK         TEST     TEST     !TEST
        DONE     CONTROLLER  WORK,TEST    DONE     DONE     !WORK,TEST
    """,
    "review": """
        INIT     CONTROLLER  FAILED       INIT     INIT     HALTED
        WORK     TEST        FAILED       WORK     WORK     !WORK
        TEST     REVIEW      WORK         TEST     TEST     !TEST
        REVIEW   APPROVE     WORK,TEST    REVIEW   REVIEW   !REVIEW
        APPROVE  CONTROLLER  WORK,REVIEW  APPROVE  APPROVE  !APPROVE
    """,
    "adw": """
        PLAN     BUILD       FAILED       PLAN     PLAN     HALTED
        BUILD    REVIEW      PLAN         BUILD    BUILD    !BUILD
        REVIEW   COMPLETED   PATCH,PLAN   REVIEW   REVIEW   !REVIEW
        PATCH    REVIEW      FAILED       PATCH    PATCH    !PATCH
    """,
}


def assert_table(machine, table):
    rows = [line.split() for line in table.strip().splitlines()]
    assert list(machine.states) == [row[0] for row in rows]
    for number, (state, *row) in enumerate(rows):
        way = ["SUCCESS", "SUCCESS", "FAILURE"] if state == "PATCH" else ["SUCCESS"] * number
        assert simulate(machine, way).state == state
        for code, cell in zip(Code, row, strict=True):
            halts, targets = cell.startswith("!"), cell.lstrip("!").split(",")
            assert list(machine.states[state].on[code]) == targets
            for choice, target in zip([None, *targets], [targets[0], *targets], strict=True):
                run = simulate(machine, [*way, BUILDERS[code](return_to=choice), *[resume()] * halts])
                assert [e.target for e in run.trail if e.code is code and e.source == state][-1] == (
                    "HALTED" if halts else target
                )
                assert not halts or run.state == target


def assert_standard(machine):
    assert_table(machine, TABLES["standard"])
    assert simulate(machine, ["SUCCESS"] * 4, tasks=["a", "b"]).state == "WORK"
    assert simulate(machine, ["SUCCESS"] * 4).state == "COMPLETED"
    for rule, script in {
        "failure-limit": ["SUCCESS", *["SUCCESS", "FAILURE"] * 3],
        "timeout-limit": ["TIMEOUT"] * 2,
        "stall-limit": ["PARTIAL"] * 4,
        "step-limit": [partial(percent=percent) for percent in range(50)],
        "retries-exhausted": [TransientError("Busy.")] * 4,
    }.items():
        assert simulate(machine, script[:-1]).error is None
        assert simulate(machine, script).trail[-1].rule == rule
    assert [simulate(machine, [success(tasks=["a"] * count)]).state for count in (50, 51)] == ["WORK", "INIT"]
    clock = FakeClock()
    simulate(machine, [*[TransientError("Busy.")] * 3, failure()], clock=clock)
    assert clock.waits == [0, 2, 8]
    waits = [TransientError("Busy.", retry_after=6 * 3600 + more) for more in (0, 1)]
    assert [simulate(machine, [asked]).state for asked in waits] == ["INIT", "HALTED"]
    assert machine.limits.cost is None


@pytest.mark.parametrize("name", TABLES)
def test_each_cell_leads_where_the_table_says(name):
    assert_table(load_machine(name), TABLES[name])


def test_standard_has_its_cells_and_limits():
    assert_standard(load_machine("standard"))


def test_only_a_person_approves_in_review():
    machine = load_machine("review")
    assert [state.name for state in machine.states.values() if state.kind == "manual"] == ["APPROVE"]
    assert machine.gates == ("TEST", "REVIEW", "APPROVE")


def test_adw_reads_its_commands_by_the_adw_ranges():
    assert {state.exit_codes for state in load_machine("adw").states.values()} == {"adw"}


def changes():
    """Each way to change one cell or one limit of `standard`."""
    states = json.loads(load_machine("standard").text)["states"]
    names = [*states, "COMPLETED", "FAILED", "ESCALATED", "HALTED"]
    for state, spec in states.items():
        for code, cell in spec.get("on", {}).items():
            others = [[name] for name in names] + [[*cell, name] for name in names] + [cell[::-1]]
            yield from ({"states": {state: {"on": {code: other}}}} for other in others if other != cell)
        for key, target in spec.get("controller", {}).items():
            yield from ({"states": {state: {"controller": {key: name}}}} for name in names if name != target)
    for limit, value in {"failures": 3, "timeouts": 2, "stalls": 3, "steps": 50, "planned_tasks": 50}.items():
        yield from ({"limits": {limit: value + more}} for more in (-1, 1))
    yield {"limits": {"cost": 100}}
    yield from ({"retry": {"waits": waits}} for waits in ([1, 2, 8], [0, 3, 8], [0, 2, 9], [0, 2], [0, 2, 8, 8]))
    yield from ({"retry": {"max_wait": 6 * 3600 + more}} for more in (-1, 1))


def test_changing_any_one_cell_or_limit_of_standard_fails_these_tests():
    loaded = 0
    for change in changes():
        try:
            machine = load_machine({"extends": "standard"} | change)
        except MachineError:
            continue
        loaded += 1
        with pytest.raises((AssertionError, RunStopped)):
            assert_standard(machine)
    assert loaded > 150
