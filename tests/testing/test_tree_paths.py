"""`paths`, coverage and `simulate` on machines whose states are done by children."""

import pytest
from trees import descendants, tree

from phasegate import InvalidArgument, Run, load_machine
from phasegate.analysis.explorer import firing_of
from phasegate.runtime.run import node_of
from phasegate.testing import missing, paths, simulate, success
from phasegate.testing.coverage import Coverage
from phasegate.testing.recording import as_test

from support import ROOT, cli

EXAMPLES = ROOT / "docs" / "examples"
ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


def fired_in(run):
    for each in (run, *descendants(run)):
        prefix = link.prefix if (link := node_of(each).assignment.link) else ""
        yield from (f"{prefix}{firing}" for firing in map(firing_of, each.trail) if firing)


def covered(machine, longest=20):
    """Play each script, and return the scripts and their coverage."""
    coverage = Coverage()
    with coverage.watching():
        scripts = paths(machine, longest=longest)
        assert not coverage.tables(), "Finding the scripts counts for nothing."
        for script in scripts:
            run = simulate(machine, script)
            assert run.state == script.state
            assert script.name.endswith("by resume") or script.name.removeprefix("join of ") in set(fired_in(run))
    (table,) = coverage.tables()
    return scripts, table


@pytest.mark.parametrize(("name", "cells"), [("three-reviewers", 4 * 5 + 4), ("epics", 4 * 5 + 2 * 4)])
def test_the_scripts_reach_every_childs_cells_and_each_row_of_the_join(name, cells):
    _, table = covered(load_machine(EXAMPLES / name / "phasegate.yaml"))
    assert (table.taken, table.total) == (cells, cells)


def test_a_script_has_the_siblings_items_in_the_order_in_which_they_are_asked_for():
    scripts = {s.name: list(s) for s in paths(EXAMPLES / "three-reviewers" / "phasegate.yaml", longest=9)}
    assert scripts["REVIEW.clarity FAILURE -> FAILED"] == ["SUCCESS", "SUCCESS", "FAILURE"]
    assert scripts["join of REVIEW FAILURE -> WORK"] == ["SUCCESS", "FAILURE", "SUCCESS", "SUCCESS"]
    assert scripts["join of REVIEW -> HALTED by child-stopped"] == ["SUCCESS", "MISSING", "SUCCESS", "SUCCESS"]
    assert "REVIEW.clarity MISSING -> clarity by resume" in scripts


@pytest.mark.parametrize("source", ["inputs.pages", "PLAN.pages"])
def test_a_list_is_made_up_with_as_many_items_as_must_complete(source):
    states = {"PLAN": {"on": ENDS | {"SUCCESS": "READ"}}, "READ": {"each": source, "need": 2, "on": ENDS}}
    scripts, table = covered(load_machine({"states": states}))
    assert table.taken == table.total == 2 * 5 + 4
    assert [len(script) for script in scripts if script.name == "join of READ SUCCESS -> COMPLETED"] == [3]


def test_a_row_that_no_child_can_give_is_left_out_of_coverage():
    stubborn = {"states": {"WORK": {"on": ENDS | {"FAILURE": "WORK"}}}}
    scripts, table = covered(load_machine({"name": "outer", "states": {"ALL": {"machine": stubborn, "on": ENDS}}}))
    assert "No child can fail" in scripts.skipped["join of ALL FAILURE -> FAILED"]
    title, _, _, heading, row = table.lines()
    assert title == "outer: 8 of 8 cells, 100%"
    assert dict(zip(heading.split(), row.split(), strict=True))["FAILURE"] == "-"


@pytest.mark.parametrize("seed", range(6))
def test_each_script_of_a_generated_tree_fires_its_rule(seed):
    scripts, _ = covered(tree(seed), longest=10)
    assert any(script.name.startswith("join of") for script in scripts)


def test_the_simulate_command_shows_the_childrens_moves():
    done = cli("simulate", EXAMPLES / "epics" / "phasegate.yaml", "SUCCESS", "SUCCESS:STORIES", "SUCCESS", "FAILURE")
    assert "2/1/2/1 TEST FAILURE -> WORK" in done.stdout
    assert done.stdout.endswith("The run would go on in EPICS.STORIES.WORK.\n")


def test_a_recorded_tree_becomes_a_test_whatever_order_its_children_took(store):
    machine = load_machine({"states": {"READ": {"each": "inputs.pages", "on": ENDS}}})
    run = Run.start(machine, inputs={"pages": ["a", "b"], "token": "not for the test"}, store=store)
    run.report(missing(), step_id=run.steps[1].id)
    run.report(success(summary="Read a."))
    run.resume("It is there now.")
    run.report(success(summary="Read b."))
    source, space = as_test(run), {}
    exec(f"{source}\n    return run", space)
    again = next(test for name, test in space.items() if name.startswith("test_"))()
    assert [child.trail[-1].outcome.summary for child in again.children] == ["Read a.", "Read b."]
    assert (again.state, "not for the test" in source) == ("COMPLETED", False)


def test_a_tree_that_no_script_can_play_is_refused_with_the_reason(store):
    run = Run.start(load_machine({"states": {"ALL": {"parallel": {"a": {}, "b": {}}, "on": ENDS}}}), store=store)
    run.children[1].cancel("Not wanted.")
    run.report(success())
    with pytest.raises(InvalidArgument, match="cannot single one out"):
        as_test(run)
    assert "cancel(" in as_test(run.children[1])
