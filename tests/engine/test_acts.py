"""What a person's acts record and change: an upgrade, a fresh start, a cancel, a fork, and a backlog's tasks."""

import pytest
from attrs import evolve
from engine.events import Events, scan

from phasegate import InvalidArgument, RunStopped
from phasegate.contract.events import (
    Add,
    Begin,
    Cancel,
    ChildStopped,
    Conclude,
    Drop,
    Fork,
    Note,
    Result,
    Resume,
    Scanned,
    TaskMoved,
    Usage,
)
from phasegate.contract.scans import RED_BASE, Checkout
from phasegate.contract.tasks import Status, TaskSpec
from phasegate.engine.budgets import Spending
from phasegate.engine.files import Due, Files
from phasegate.engine.handoff import Handoff
from phasegate.engine.metrics import Tally
from phasegate.engine.position import Plan
from phasegate.testing import missing, partial, success

from support import standard

PLAIN = standard(TEST={"run": "test"}, limits={"cost": 5})
BACKLOG = standard(backlog={"verify": "true"})
SHIPPING = standard(
    backlog={"verify": "true"},
    CONTROLLER={"controller": {"finished": "SHIP"}},
    SHIP={"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
)
UNFINISHED = Result(partial(), Usage(1), session="s")
A, B, C = (TaskSpec(f"Do {name}.", name) for name in "abc")
LANDED = TaskMoved(1, Status.DONE, "It landed.")


def backlog(*events, machine=BACKLOG, tasks=1):
    return Events(machine, *events, tasks=tasks, branch="night")


def test_an_upgrade_is_recorded_and_ends_the_sessions():
    run = Events(PLAIN, UNFINISHED)
    before = run.at
    named = {"machine": "digest", "name": "standard", "reason": "The run was upgraded to a new definition."}
    assert run(Resume("", machine="digest")).written == [
        {"kind": "resume", "source": "INIT", "author": "person", **named}
    ]
    assert run.at == evolve(before, seq=3, handoff=evolve(before.handoff, sessions=()))


@pytest.mark.parametrize("resume", [Resume(""), Resume("On.", machine="digest"), Resume("", "INIT", machine="digest")])
def test_a_run_that_has_not_stopped_takes_nothing_with_its_upgrade(resume):
    with pytest.raises(InvalidArgument, match="has not stopped"):
        Events(PLAIN, resume)


def test_a_task_that_starts_again_keeps_only_what_people_said_and_what_came_before_it():
    run, planned = Events(BACKLOG.of_one_task, Note("Hm."), success(), missing()), {"INIT": success()}
    run.at = evolve(run.at, handoff=evolve(run.at.handoff, before_tasks=planned))
    run(Resume("Anew.", fresh=True))
    assert run.entries[0].reason.endswith("the run in WORK, from the branch's tip and with none of its files.")
    assert run.at.handoff == Handoff(before_tasks=planned, note="Anew.", notes=("Hm.", "Anew."))
    assert (run.at.visited, run.at.visit, run.at.step) == ({}, None, 4)
    assert run(missing(), Resume("Anew.", fresh=True)).at.step == 6


@pytest.mark.parametrize(("base", "unprotect"), [("base", True), ("", False)])
def test_a_task_that_starts_again_remembers_its_work_and_a_red_base(base, unprotect):
    checkout, memory = Checkout(base, "a", is_behind=True, has_resolved=True), {RED_BASE: "Red.", "other": "x"}
    run = Events(BACKLOG.of_one_task, Scanned(scan("a", afresh=True, checkout=checkout, memory=memory)), missing())
    given_up = Checkout(base, "a", is_given_up=bool(base))
    assert run(Resume("Anew.", fresh=True, unprotect=unprotect)).files == Files(
        "a", due=Due.AFRESH, unprotected=unprotect, checkout=given_up, memory={RED_BASE: "Red."}
    )


@pytest.mark.parametrize(
    ("machine", "given", "why"),
    [
        (BACKLOG.of_one_task, {"to": "WORK"}, "cannot both start the task again"),
        (BACKLOG.of_one_task, {"skip": True}, "cannot both start the task again"),
        (PLAIN, {}, "Only a backlog's task"),
    ],
)
def test_only_a_backlogs_task_starts_again_and_only_in_its_first_state(machine, given, why):
    with pytest.raises(InvalidArgument, match=why):
        Events(machine, missing(), Resume("Anew.", fresh=True, **given))


@pytest.mark.parametrize(
    ("events", "unpriced"), [([], False), ([Begin()], True), ([success(), success(), Begin()], False)]
)
def test_an_agents_attempt_that_is_cancelled_or_begun_again_has_an_unknown_cost(events, unpriced):
    assert [Events(PLAIN, *events, last).entries[0].unpriced for last in (Cancel("No."), Begin())] == [unpriced] * 2


@pytest.mark.parametrize(
    ("event", "verb"),
    [
        (Resume("On."), "resumed"),
        (Cancel("No."), "cancelled"),
        (Note("Hm."), "given a note"),
        (Add((A,)), "given other tasks"),
    ],
)
def test_a_run_that_is_over_takes_no_act(event, verb):
    with pytest.raises(RunStopped, match=f"is CANCELLED, and cannot be {verb}\\."):
        backlog(Cancel("Enough."), event)


def test_tasks_that_are_added_are_counted_and_a_drop_is_only_recorded():
    run, person = backlog(Add((A, B), first=True)), {"source": "INIT", "author": "person"}
    added = [{"text": "Do a.", "id": "a"}, {"text": "Do b.", "id": "b"}]
    reason = "A person added 2 tasks, to start first: a, b."
    assert run.written == [person | {"kind": "add", "reason": reason, "added": added, "first": True}]
    reason = "A person skipped a task that had not started."
    assert run(Drop(2, "No need.")).written == [
        person | {"kind": "drop", "task": 2, "reason": reason, "note": "No need."}
    ]
    assert run(Drop(3, "")).at.plan == Plan(3)


def test_a_tally_has_the_tasks_that_were_added_the_latest_first_and_how_each_stands():
    run = backlog(Add((A,), first=True), Add((B,)), Add((C,), first=True), Drop(2, ""), Drop(3, ""), success())
    tally = Tally().after(run(TaskMoved(4, Status.STOPPED, "It stopped."), LANDED).trail)
    assert (tally.added, tally.first, tally.dropped) == ((A, B, C), ("c", "a"), (2, 3))
    assert tally.statuses == {4: Status.STOPPED, 1: Status.DONE}


@pytest.mark.parametrize("event", [Add((A,)), Drop(1, "No need.")])
def test_tasks_change_only_in_a_backlog_that_knows_them_and_has_not_gone_on(event):
    with pytest.raises(InvalidArgument, match="no backlog of its own"):
        Events(PLAIN, event, tasks=1)
    with pytest.raises(InvalidArgument, match="still to be planned"):
        backlog(event, tasks=0)
    with pytest.raises(RunStopped, match="tasks are over"):
        backlog(success(), LANDED, Conclude(), event, machine=SHIPPING)
    assert backlog(success(), LANDED, ChildStopped(missing()), event).at.state == "HALTED"


def test_a_fork_has_fresh_budgets_no_sessions_and_its_own_note_and_folder():
    run = Events(PLAIN, Note("First."), Result(success()), UNFINISHED)
    before = run.at
    given = {"origin": "other#2", "machine": "digest", "note": "Second.", "cwd": "/x", "store": "/y"}
    facts = {"kind": "fork", "source": "WORK", "task": 1, "author": "person", "name": "standard"}
    assert run(Fork(**given)).written == [facts | given | {"reason": "Forked from before other#2."}]
    handoff = evolve(before.handoff, sessions=(), notes=("First.", "Second."), unread=("Second.",))
    assert run.at == evolve(before, seq=6, handoff=handoff, spent=0, unpriced=False, cwd="/x", store="/y")
    assert (before.unpriced, Spending.of(before).cost, run(Fork("")).at.handoff) == (True, 1, handoff)


def test_a_fork_begins_to_watch_the_files_only_if_its_origin_had_not():
    watching, run = standard(DONE={"read_only": True}), Events(PLAIN, success())
    assert run(Fork("other#2")).files == Files()
    run.machine = watching
    assert run(Fork("other#2")).files == Files(due=Due.AFRESH)
    assert run(Scanned(scan("a", afresh=True)), Fork("other#2")).files == Files("a", "a", "a")
