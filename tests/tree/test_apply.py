"""`apply` and `due` are functions of their arguments, so any host that loops on them gets the same run."""

from hypothesis import given, settings
from hypothesis import strategies as st

from phasegate import load_machine
from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Now
from phasegate.contract.events import Begin, Result
from phasegate.storage.snapshot import data_of
from phasegate.testing import failure, missing, partial, success
from phasegate.tree.apply import Joined, apply, start
from phasegate.tree.schedule import Work, due, progress_of, waiting
from phasegate.tree.tree import Tree

ON = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
PAGES = {"states": {"WRITE": {"each": "inputs.pages", "jobs": 2, "on": ON}}}
MACHINE = load_machine({"states": {"ALL": {"parallel": {"pages": {"machine": PAGES}, "index": {}}, "on": ON}}})
NOW = Now(0, 0)


def first_tree():
    empty = Tree("r", handled=list(MACHINE.paths()))
    return start(empty, MACHINE, Assignment("/", inputs={"pages": [1, 2, 3]}), (), NOW).tree


def test_a_start_brings_the_children_that_have_a_job_and_a_busy_run_gets_no_second():
    tree = first_tree()
    assert [job.run_id for job in due(tree, (), NOW)] == ["r/1/pages/1/1", "r/1/pages/1/2", "r/1/index"]
    assert [job.run_id for job in due(tree, ["r/1/pages/1/1", "r/1/index"], NOW)] == ["r/1/pages/1/2"]


def test_one_event_brings_each_stop_that_follows_from_it():
    tree = first_tree()
    for run_id in ("r/1/index", "r/1/pages/1/2", "r/1/pages/1/3"):
        tree = apply(tree, run_id, Result(success()), NOW).tree
    change = apply(tree, "r/1/pages/1/1", Result(missing()), NOW)
    assert [(entry.run_id, entry.target) for entry in change.entries] == [
        (run_id, "HALTED") for run_id in ("r/1/pages/1/1", "r/1/pages", "r")
    ]
    assert [run.id for run in waiting(change.tree, change.tree.root)] == ["r/1/pages/1/1"]


@settings(max_examples=30)
@given(st.data())
def test_no_change_touches_the_tree_that_it_was_made_of_and_a_tree_with_nothing_due_is_at_rest(data):
    tree = first_tree()
    while jobs := due(tree, (), NOW):
        job = data.draw(st.sampled_from(jobs))
        if job.work is Work.JOIN:
            event = Joined(job.result, progress_of(tree, job.run))
        else:
            tree = apply(tree, job.run_id, Begin(), NOW).tree
            event = Result(data.draw(st.sampled_from([success, success, failure, partial, missing]))())
        before, change = data_of(tree, tree.root), apply(tree, job.run_id, event, NOW)
        assert data_of(tree, tree.root) == before
        assert apply(tree, job.run_id, event, NOW).entries == change.entries
        tree = change.tree
    assert tree.root.is_over or waiting(tree, tree.root)
