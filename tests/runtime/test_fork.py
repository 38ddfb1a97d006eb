"""A fork stands before an earlier step, and is a run of its own."""

import json
import subprocess

import pytest

from phasegate import InvalidArgument, Run, RunExists, Store, drive, load_machine
from phasegate.runtime.diffs import Diffs
from phasegate.runtime.replay import replay
from phasegate.runtime.run import live_of
from phasegate.runtime.view import cost_of, tree_of
from phasegate.testing import success

from repositories import repository
from support import cli


def line(*names, states=None, **keys):
    cells = zip(names, (*names[1:], "COMPLETED"), strict=True)
    made = {a: {"on": {"SUCCESS": b, "FAILURE": "FAILED"}, **(states or {}).get(a, {})} for a, b in cells}
    return load_machine({"states": made, **keys})


def paid(step):
    step.add_usage(cost=1)
    return success(summary=step.id)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "runs.db") as opened:
        yield opened


@pytest.mark.parametrize("stored", [True, False])
def test_a_fork_of_a_completed_run_has_its_own_ids_and_cost(store, stored):
    first = drive(Run.start(line("A", "B", "C"), id="a", store=store if stored else None), paid)
    before, fork = first.trail, first.fork("a:2", note="Shorter.", id="b")
    assert (fork.step.id, fork.state, fork.step.notes, fork.metrics.cost) == ("b:2", "B", ("Shorter.",), None)
    assert ([past.outcome.summary for past in fork.step.history], fork.trail[-1].origin) == (["a:1"], "a:2")
    assert (drive(fork, paid).state, fork.metrics.cost, cost_of(fork)) == ("COMPLETED", 2, (2, False))
    assert (first.trail, first.metrics.cost) == (before, 3)


def test_a_fork_from_past_a_budgets_stop_replays_and_outlives_its_origin(store):
    first = drive(Run.start(line("A", "B", "C", "D", limits={"cost": 2}), id="a", store=store), paid)
    first.resume("More.")
    drive(first, paid).fork(4, id="b").fork(2, id="c")
    with pytest.raises(RunExists):
        first.fork(1, id="b")
    live_of(first).backend.remove(tree_of(first))
    assert (drive(Run.open(store, "b"), paid).state, Run.open(store, "b").metrics.cost) == ("COMPLETED", 1)
    assert [replay(store, run_id).finding for run_id in "bc"] == [None, None]


def test_a_fork_goes_on_in_its_task(store):
    first = Run.start(load_machine("standard"), tasks=["x", "y"], store=store)
    while first.step:
        first.report(success(), by="a person")
    for entry in (entry for entry in first.trail if entry.outcome):
        fork = Run.open(store, first.fork(entry.step).id)
        assert (fork.state, fork.step.task) == (entry.source, entry.task and "xy"[entry.task - 1])
        assert replay(store, fork.id).finding is None


def test_children_are_started_again_or_their_join_is_kept_and_a_child_is_refused(store):
    machine = line("A", "B", "C", states={"B": {"parallel": {"x": {}, "y": {}}}})
    first = drive(Run.start(machine, id="a", store=store), paid)
    assert [step.id for step in first.fork(2, id="b").steps] == ["b/2/x:1", "b/2/y:1"]
    assert [drive(run, paid).metrics.cost for run in (Run.open(store, "b"), first.fork(3, id="c"))] == [3, 1]
    assert [replay(store, run_id).finding for run_id in "bc"] == [None, None]
    with pytest.raises(InvalidArgument, match="Fork a at step 2"):
        first.children[0].fork(1)
    with pytest.raises(InvalidArgument, match="Fork at a:2"):
        first.fork("a/2/x:1")


def test_another_machine_is_followed_unless_it_would_skip_a_gate(store):
    first = drive(Run.start(line("A", "B", "C", gates=["B"]), store=store), paid)
    fork = drive(first.fork(3, machine=line("A", "B", "C", "D", gates=["B", "D"])), paid)
    assert (fork.trail[-1].source, replay(store, fork.id).finding) == ("D", None)
    for step, machine, why in [
        (3, line("A", "B", "NEW", "C", gates=["B", "NEW"]), "would skip NEW"),
        (1, line("A", "C"), "would skip B"),
        (3, line("A", "B"), "no working state C"),
    ]:
        with pytest.raises(InvalidArgument, match=why):
            first.fork(step, machine=machine)
    assert len(store.runs()) == 2


def test_a_step_that_the_run_never_had_and_a_restored_run_are_refused():
    first = drive(Run.start(line("A"), id="a"), paid)
    for step in (0, 2, "other:1", None):
        with pytest.raises(InvalidArgument, match=r"no step|not a step"):
            first.fork(step)
    with pytest.raises(InvalidArgument, match="from a snapshot"):
        Run.restore(first.machine, first.snapshot()).fork(1)


def test_a_backlog_is_refused(store, tmp_path):
    states = {"NEXT": {"controller": {"task": "A", "finished": "COMPLETED"}}}
    states["A"] = {"on": {"SUCCESS": "NEXT", "FAILURE": "FAILED"}}
    machine = load_machine({"states": states, "backlog": {"verify": "true"}})
    run = Run.start(machine, tasks=["x"], cwd=repository(tmp_path / "project", {"code": ""}), store=store)
    with pytest.raises(InvalidArgument, match="A backlog cannot be forked"):
        run.fork(1)


def test_files_that_have_changed_are_refused_with_the_command_that_puts_them_back(store, tmp_path):
    project = repository(tmp_path / "project", {"code": "old"})

    def edit(step):
        (project / "code").write_text(step.id)
        (project / step.state).write_text("new")
        return success()

    machine = line("A", "B", states={"B": {"must_change": True}})
    first = drive(Run.start(machine, id="a", cwd=project, store=store), edit)
    with pytest.raises(InvalidArgument, match="no longer as they were") as refusal:
        first.fork(2)
    assert (project / "code").read_text() == "a:2"
    subprocess.run(refusal.value.recovery.partition(": ")[2], shell=True, check=True)
    assert ((project / "code").read_text(), (project / "B").exists()) == ("a:1", False)
    fork = first.fork(2, id="b")
    live_of(first).backend.remove(tree_of(first))
    assert (drive(fork, edit).state, replay(store, "b").finding) == ("COMPLETED", None)
    assert b"+a:1" in Diffs(fork).patch(Diffs(fork).span(step=1))


def test_the_command_lists_the_finished_steps_that_will_be_done_again(store):
    drive(Run.start(line("A", "PAY", "C"), id="a", store=store), paid)
    said = cli("fork", "a", "--step", 2, "--id", "b", "--store", store.path).stdout
    assert "  2  PAY SUCCESS\n  3  C SUCCESS\n" in said
    assert Run.open(store, "b").step.id == "b:2"
    data = json.loads(cli("fork", "a", "--step", "a:3", "--json", "--store", store.path).stdout)
    assert (data["origin"], data["done_again"]) == ("a:3", [{"step": 3, "state": "C", "code": "SUCCESS"}])
