"""An entry names the rules that overruled it, the advice reads that, and a new judge needs only a row in the table."""

import pytest
from files.projects import EVERY_KEY, STORY, agent, approve, watching, worked

from phasegate import Run, drive
from phasegate.judges import judging, scanning, table
from phasegate.judges.judge import Judge
from phasegate.runtime.replay import replay
from phasegate.testing import failure
from phasegate.views.advice import Commands, next_steps

from repositories import write


def offers_unprotect(run):
    assert run.state in ("ESCALATED", "FAILED")
    return any("--unprotect" in command for _, command in next_steps(run, Commands(run.id)))


def test_an_entry_names_the_rules_that_overruled_it(project):
    write(project, {"tests": "one\ntwo\n"})
    edits = [edit for edit, _ in STORY]
    run = worked(project, watching(**EVERY_KEY), *edits[:4], reviews=edits[4:])
    named = [entry.objectors for entry in run.trail if entry.claim or entry.objectors]
    assert named == [("must_change",), ("protect",), ("keep_tests",), ("read_only",)]


def test_every_judge_is_heard(project):
    machine = watching(protect=["test_*"], WORK={"verify": "false", "verify_deliverables": True})
    run = Run.start(machine, checks={"WORK": [lambda step, claim: "No."]})
    drive(run, {"WORK": agent(project, {"test_old": ""}), "DONE": approve})
    assert [e.objectors for e in run.trail if e.claim] == [("protect", "verify_deliverables", "verify", "checks")]


def test_an_agent_that_quotes_its_prompt_does_not_get_the_protection_lifted(project):
    def quoting(step):
        rule = next(line for line in step.prompt.splitlines() if "Put new tests in new files" in line)
        return failure(reason=f"I was told: {rule}", remediation=rule)

    assert not offers_unprotect(drive(Run.start(watching(protect=["test_*"])), {"WORK": quoting, "DONE": approve}))


@pytest.mark.parametrize(("edit", "is_offered"), [({"test_old": ""}, True), ({"tests": "one\n"}, True), ({}, False)])
def test_unprotect_is_offered_for_a_protected_file_or_a_lost_test(project, edit, is_offered):
    write(project, {"tests": "one\ntwo\n"})
    assert offers_unprotect(worked(project, watching(**EVERY_KEY), *[edit] * 9)) == is_offered


def rules(step):
    section = step.prompt.partition("## Rules for the files\n")[2].partition("\n\n## ")[0]
    return [" ".join(paragraph.split()[:3]) for paragraph in section.split("\n\n") if paragraph]


def test_a_step_is_told_the_rules_that_hold_for_it_and_above_it(project):
    write(project, {"tests": "one\n"})
    machine = watching(**EVERY_KEY, DONE={"parallel": {"a": {}}})
    worker, reviewer = agent(project), agent(project)
    run = drive(Run.start(machine), {"WORK": worker, "DONE.a": reviewer})
    assert rules(worker.steps[0]) == [
        "A SUCCESS stands",
        "Do not change,",
        "> - test_*",
        "Put new tests",
        "TEST runs the",
        "> - sed",
        "The tests as",
    ]
    run.resume("Nothing is left to do, and the tests may change.", unprotect=True)
    assert rules(run.step) == ["TEST runs the", "> - sed", "You may change,"]
    drive(run, {"WORK": approve, "DONE.a": reviewer})
    assert rules(reviewer.steps[0]) == ["Change no file:"]


class Twice(Judge):
    """Objects to the worker's first claim, and remembers that it has."""

    def prepare(self, attempt, watcher):
        watcher.memory.setdefault("twice", "unheard")

    def briefing(self, context):
        yield f"You are {context.position.files.memory.get('twice')}."

    async def examine(self, trial):
        if trial.claim and trial.attempt.state.name == "WORK" and trial.watcher.memory["twice"] == "unheard":
            trial.watcher.memory["twice"] = "heard"
            trial.object("twice", ["Say it again."])


def test_a_new_judge_objects_remembers_and_briefs(project, store, monkeypatch):
    listed = (*table.judges(watches=True), Twice())
    for module in (judging, scanning, table):
        monkeypatch.setattr(module, "judges", lambda watches: listed)
    worker = agent(project, {"code": "1\n"}, {}, {"code": "2\n"})
    run = drive(Run.start(watching(), tasks=["a", "b"], store=store), {"WORK": worker, "DONE": approve})
    assert run.state == "COMPLETED"
    assert [(e.objectors, e.objections) for e in run.trail if e.claim] == [(("twice",), ("Say it again.",))]
    assert all(
        f"You are {told}." in s.prompt for told, s in zip(["unheard", "heard", "heard"], worker.steps, strict=True)
    )
    assert replay(store, run.id).finding is None
