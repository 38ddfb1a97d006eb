"""The keys for the files, in a state that child runs do."""

import threading

import pytest
from files.projects import agent, approve, moves, objection, watching

from phasegate import Run, drive, load_machine
from phasegate.engine.decide import start
from phasegate.engine.files import NO_FILES
from phasegate.runtime.replay import replay

from repositories import write
from support import sample, single

NEW, NEWER = {"code": "new\n"}, {"code": "newer\n"}
TWO = {"parallel": {"a": {}, "b": {}}}


def test_every_child_inherits_protect_and_a_parents_unprotect(project):
    machine = watching(protect=["test_*"], WORK=TWO | {"jobs": 1})
    handlers = {"WORK.a": agent(project, {"test_old": ""}, {"test_old": "check\n"}), "WORK.b": agent(project, NEW)}
    run = drive(Run.start(machine), handlers | {"DONE": agent(project)})
    assert objection(run.children[0]).startswith("path-violation")
    assert "> - test_*" in handlers["WORK.a"].steps[0].prompt
    run.resume("The test is wrong.", to="WORK", unprotect=True)
    drive(run, {"WORK.a": agent(project, {"test_old": ""}), "WORK.b": approve, "DONE": approve})
    assert (run.state, [child.metrics.overruled for child in run.children[2:]]) == ("COMPLETED", [0, 0])


def test_must_change_judges_the_join_and_not_each_child(project):
    handlers = {"WORK.a": approve, "WORK.b": agent(project, {}, NEW), "DONE": approve}
    run = drive(Run.start(watching(WORK=TWO)), handlers)
    assert (run.state, moves(run)[1:3]) == ("COMPLETED", ["WORK overruled WORK", "WORK SUCCESS TEST"])


def of_items(key):
    return load_machine(single(each="inputs.names", **{key: True}))


@pytest.mark.parametrize(("key", "change"), [("must_change", {}), ("read_only", NEW)])
def test_an_each_is_judged_by_its_key_when_the_machine_has_no_other(project, key, change):
    run = drive(Run.start(of_items(key), inputs={"names": ["a"]}), {"WORK": agent(project, change)})
    assert run.metrics.overruled
    assert start(run.machine, "r", 0, 0, rules=2)[0].files == NO_FILES  # As a stored run has it.


def test_read_only_judges_the_join_and_each_reviewer_is_told_of_the_change(project):
    reviewer = agent(project, NEWER, {})
    run = drive(Run.start(watching(DONE=TWO)), {"WORK": agent(project, NEW), "DONE.a": approve, "DONE.b": reviewer})
    assert moves(run)[3:] == ["DONE stale-gate TEST", "TEST SUCCESS DONE", "DONE SUCCESS CONTROLLER"]
    assert all(words in reviewer.steps[0].prompt for words in ("Change no file", "> - code (+1 -1)"))


def test_children_that_hold_a_command_are_withheld_under_a_broken_seal(project):
    edits = [NEWER]

    def person(entry):
        if entry.target == "DONE" and edits:
            write(project, edits.pop())

    machine = watching(DONE={"parallel": {"ship": {"run": "true"}}})
    run = drive(Run.start(machine, listeners=[person]), {"WORK": agent(project, NEW)})
    assert (moves(run)[3], len(run.children), run.state) == ("DONE stale-gate TEST", 1, "COMPLETED")


def stopped_by_the_join(project, store):
    """A read-only state with its own seal, in which `a` completes and `b` fails the run."""
    machine = watching(TEST=TWO | {"run": None, "on": {"FAILURE": "FAILED"}})
    passing = agent(project, {}, {})
    handlers = {"WORK": agent(project, NEW), "TEST.a": passing, "TEST.b": lambda _: sample("FAILURE"), "DONE": approve}
    return drive(Run.start(machine, store=store), handlers), handlers | {"TEST.b": approve}, passing


def test_a_completed_child_is_kept_after_a_resume_if_the_tree_is_the_one_that_it_saw(project, store):
    run, handlers, passing = stopped_by_the_join(project, store)
    run.resume("Try again.")
    assert (drive(run, handlers).state, len(passing.steps), replay(store, run.id).finding) == ("COMPLETED", 1, None)


def test_it_runs_again_if_the_files_have_changed(project, store):
    run, handlers, passing = stopped_by_the_join(project, store)
    write(project, NEWER)
    run.resume("I mended it.")
    assert (drive(run, handlers).state, len(passing.steps), replay(store, run.id).finding) == ("COMPLETED", 2, None)


def test_an_edit_while_one_child_is_halted_does_not_pass_on_its_siblings_word(project):
    passing = agent(project, {}, {})
    handlers = {"WORK": agent(project, NEW), "DONE.a": passing, "DONE.b": agent(project)}
    run = drive(Run.start(watching(DONE=TWO | {"jobs": 1})), handlers)
    write(project, NEWER)
    run.resume("I mended it.")
    drive(run, handlers | {"DONE.b": approve})
    assert (run.state, "DONE stale-gate TEST" in moves(run), len(passing.steps)) == ("COMPLETED", True, 2)


def test_children_at_work_together_share_one_private_index(project, store):
    together = threading.Barrier(6, timeout=60)

    def build(step):
        write(project, {f"part{step.item}": "1\n"})
        together.wait()
        return sample("SUCCESS")

    machine = watching(protect=["test_*"], WORK={"each": "inputs.parts", "jobs": 6})
    run = drive(Run.start(machine, inputs={"parts": [*range(6)]}, store=store), {"WORK": build, "DONE": approve})
    assert (run.state, [child.metrics.retries for child in run.children]) == ("COMPLETED", [0] * 6)
    assert next(e.changed for e in run.trail if e.source == "WORK" and e.steps) == tuple(f"part{n}" for n in range(6))
