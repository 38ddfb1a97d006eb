"""Every field that `decide` writes. Replay, metrics and resuming all read them, so none may drift unseen."""

import json
import pickle

import pytest
from attrs import evolve

from phasegate import ErrorReport, InvalidArgument, RunStopped
from phasegate.analysis.samples import failure, missing, partial, success, timeout
from phasegate.contract.events import Author, Begin, Cancel, Checkpoint, Result, Resume, Usage, Withhold
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.trail import Decision, Entry
from phasegate.definition.machine import machine_from_text
from phasegate.engine.decide import decide, start
from phasegate.engine.entries import decision_of, event_of
from phasegate.engine.handoff import Handoff
from phasegate.engine.position import Attempts, Plan, Position
from phasegate.storage.codec import from_data, to_data

from support import error, standard

AT = 1000.0
MACHINE = standard(limits={"cost": 5}, retry={"waits": [3]})
USAGE = Usage(0.5, 10, 20)
P2 = ErrorReport.from_dict(error())


class Played:
    """A run of two tasks in its first WORK. Each event must be one that the trail and a snapshot can give back."""

    def __init__(self, machine=MACHINE, first=(Result(success(summary="Ready.")),)):  # noqa: B008
        # Built anew, so that no engine compiled for another test is used.
        self.machine = machine = machine_from_text(machine.text)
        self.at, self.entries = start(machine, "r", 2, AT)
        for event in first:
            self(event)

    def __call__(self, event, *, recorded=None):
        event = event if isinstance(event, Result | Begin | Cancel | Checkpoint | Resume | Withhold) else Result(event)
        before = self.at
        self.at, self.entries = decide(self.machine, before, event, AT)
        assert event_of(self.entries[0]) == (recorded or event)
        assert [entry.seq for entry in self.entries] == list(range(before.seq + 1, self.at.seq + 1))
        for record, kind in ((self.at, Position), (self.entries[-1], Entry)):
            assert from_data(to_data(record), kind) == record
        return self.written

    @property
    def written(self):
        """The entries as data, less what is checked here once and for all."""
        found = []
        for entry in self.entries:
            data = to_data(entry)
            assert (data.pop("run_id"), data.pop("at"), data.pop("seq")) == ("r", AT, entry.seq)
            assert "None" not in json.dumps(data)
            assert bool(data.pop("reason", None)) == (entry.kind not in ("start", "attempt", "checkpoint"))
            data.pop("warning", None)  # The tests of the budgets have it.
            found.append({key: value for key, value in data.items() if key not in ("outcome", "claim", "fault")})
        return found

    @property
    def stop(self):
        stop = self.at.stop
        assert "None" not in stop.error.message + stop.error.recovery
        assert (stop.error.severity, self.entries[-1].stop_code) == ("P1", stop.exit_code)
        return stop.error.status, stop.error.error_code, stop.error.origin, stop.exit_code, stop.resumes_in


def move(source, code, target, rule="table", author="agent", kind="transition", **fields):
    named = {"kind": kind, "source": source, "code": code, "target": target, "rule": rule, "author": author}
    return {key: value for key, value in named.items() if value} | fields


WORK = {"step": 2, "attempt": 1, "task": 1}
DETAILS = {"usage": USAGE, "checkpoint": "Half.", "log": "1.log"}
WRITTEN = DETAILS | {"usage": {"cost": 0.5, "input_tokens": 10, "output_tokens": 20}}


def test_a_start_and_a_controller_pass():
    run = Played(first=())
    assert run.written == [
        {"kind": "start", "target": "INIT", "machine": MACHINE.digest, "name": "standard", "tasks": 2, "rules": 3}
    ]
    assert run.at == Position("r", "INIT", 1, 1, plan=Plan(2, 0, 0, ()), spent=0, stop=None, rules=3)
    assert run(success()) == [
        move("INIT", "SUCCESS", "CONTROLLER", step=1, attempt=1, streak=1, steps=1, unpriced=True),
        move("CONTROLLER", "SUCCESS", "WORK", author="engine", task=1),
    ]
    assert decision_of(run.entries) == Decision(True, False, "INIT", "SUCCESS", "WORK", "table", run.entries[0].reason)
    assert run.at.handoff == Handoff(before_tasks={"INIT": success()}, last=success())


def test_the_last_pass_completes_the_run():
    run = Played()
    *_, last = [run(success()) for _ in range(6)]
    assert last[1] == move("CONTROLLER", "SUCCESS", "COMPLETED", author="engine", task=2, stop_code=0)
    assert (run.at.plan, run.at.stop, run.at.step) == (Plan(2, 2, 2), None, 8)
    assert run.at.handoff == Handoff(dict.fromkeys(["WORK", "TEST", "DONE"], success()), last=success())
    assert run.at.visited == {"INIT": 0, "WORK": 2, "TEST": 2, "DONE": 2}


def test_a_success_that_completes_the_run_from_within_a_task_finishes_it():
    run = Played(standard(DONE={"on": {"SUCCESS": ["COMPLETED", "CONTROLLER"]}}))
    for event in (failure(), Resume("Skip.", skip=True), success(), success(), success()):
        run(event)
    assert (run.at.plan, run.entries[0].stop_code) == (Plan(2, 2, 2, (1,)), 0)


def test_an_outcome_with_all_that_a_driver_knows_of_it():
    run = Played()
    run(partial())
    written = run(Result(partial(), author=Author.PERSON, by="Tester", exit_code=21, **DETAILS))
    counts = {"step": 3, "streak": 2, "stalls": 1, "steps": 2, "by": "Tester", "exit_code": 21}
    assert written == [move("WORK", "PARTIAL", "WORK", author="person", **WORK | counts | WRITTEN)]
    assert (run.at.handoff.checkpoints, run.at.spent) == ({"WORK": "Half."}, 0.5)
    assert pickle.loads(pickle.dumps(run.entries)) == run.entries


def test_an_attempt_a_checkpoint_and_an_interruption():
    run, attempt = Played(), {"kind": "attempt", "source": "WORK", **WORK}
    assert run(Begin()) == [attempt]
    assert run(Checkpoint("One.")) == [attempt | {"kind": "checkpoint", "checkpoint": "One."}]
    assert run.at.handoff.checkpoints == {"WORK": "One."}
    again = {"checkpoint": "Two.", "log": "1.log", "interrupted": True, "unpriced": True}
    assert run(Begin("Two.", "1.log")) == [attempt | again]
    assert (run.at.handoff.checkpoints, run.at.attempts) == ({"WORK": "Two."}, Attempts(starts=2))
    run(Checkpoint(""))
    assert run.at.handoff.checkpoints == {"WORK": ""}


def test_the_tenth_interruption_in_a_row_is_a_permanent_fault():
    run = Played()
    assert [run(Begin())[0]["kind"] for _ in range(10)] == ["attempt"] * 10
    fault = Fault("The attempt was interrupted 10 times in a row.", 7)
    run(Begin("Far."), recorded=Result(fault, checkpoint="Far."))
    assert run.stop == ("blocked", "permanent-fault", "WORK", 7, "WORK")


def test_a_retry_and_the_fault_that_ends_the_retries():
    run, rejected = Played(), rejection(["No code."], "Done!", [P2])
    written = run(Result(rejected, **DETAILS))
    assert written == [move("WORK", None, "WORK", "retry", None, "rejection", wait=3, **WORK | WRITTEN)]
    assert run.at.attempts == Attempts((rejected.message,), 0, 3, AT + 3, evolve(rejected, errors=()), (P2,))
    assert decision_of(run.entries) == Decision(False, False, "WORK", None, "WORK", "retry", run.entries[0].reason)
    again = WORK | {"attempt": 2}
    assert run(Result(Fault("Busy.", 32), **DETAILS)) == [
        {"kind": "fault", "source": "WORK", **again, **WRITTEN},
        move("WORK", "FAILURE", "HALTED", "retries-exhausted", "engine", stop_code=32, **again),
    ]
    gave_up = run.entries[1].outcome
    assert gave_up.attempted == (f"Attempt 1: {rejected.message}", "Attempt 2: Busy.")
    assert (run.at.step, run.at.attempts, run.at.handoff.last) == (3, Attempts(), gave_up)
    assert [(entry.error_code, entry.origins) for entry in run.at.ledger] == [("slow-query", ("WORK",))]
    assert run.stop == ("blocked", "retries-exhausted", "WORK", 32, "WORK")
    assert "- Busy." in run.at.stop.error.message


@pytest.mark.parametrize(("asked", "state"), [(6 * 3600, "WORK"), (6 * 3600 + 1, "HALTED")])
def test_a_time_that_a_fault_names_is_counted_from_now(asked, state):
    run = Played()
    run(Fault("Limit.", 32, retry_at=AT + asked))
    assert (run.at.state, run.entries[0].wait) == (state, asked if state == "WORK" else None)


def test_an_overruled_claim_and_a_withheld_command():
    run, claim = Played(), success(errors=[P2])
    overruled = WORK | {"streak": 1, "steps": 1, "objections": ["No."], "unpriced": True}
    assert run(Result(claim, objections=("No.",)), recorded=Result(claim, author="engine", objections=("No.",))) == [
        move("WORK", "FAILURE", "WORK", "overruled", "engine", **overruled)
    ]
    assert (run.entries[0].outcome.blocking_issues, decision_of(run.entries).overruled) == (("No.",), True)
    with pytest.raises(InvalidArgument):
        run(Withhold())
    for event in (success(), success(), rejection(["No code."], errors=[evolve(P2, error_code="other")])):
        run(event)
    held = {"step": 5, "attempt": 2, "task": 1, "streak": 1, "steps": 4, "withheld": True}
    assert run(Withhold()) == [move("DONE", "FAILURE", "WORK", "overruled", "engine", **held)]
    assert (run.entries[0].outcome.blocking_issues, run.entries[0].claim) == (("slow-query: Takes 9 s.",), None)
    assert [entry.origins for entry in run.at.ledger] == [("WORK",), ("DONE",)]
    assert decision_of(run.entries).overruled is True


def test_a_withheld_command_counts_as_a_visit():
    run = Played(first=[success(), success(), success(errors=[P2]), Withhold()])
    assert run.at.visited["DONE"] == 1


def test_the_budget_stop():
    run = Played()
    written = run(Result(success(), Usage(5)))
    assert written[1] == move("TEST", None, "HALTED", "cost-limit", "engine", task=1, stop_code=9)
    assert run.stop == ("blocked", "cost-limit", "TEST", 9, "TEST")
    assert decision_of(run.entries) == Decision(
        True, False, "WORK", "SUCCESS", "HALTED", "cost-limit", run.entries[1].reason
    )
    assert run.entries[1].to_dict() == to_data(run.entries[1]) | {"code": None, "outcome": None}


@pytest.mark.parametrize(
    ("outcome", "read", "stop"),
    [
        (failure(), None, ("failed", "init-failure", "INIT", 10, "INIT")),
        (failure(), 11, ("failed", "init-failure", "INIT", 11, "INIT")),
        (failure(), 4, ("failed", "init-failure", "INIT", 10, "INIT")),
        (missing(), None, ("blocked", "init-missing", "INIT", 6, "INIT")),
        (missing(), 4, ("blocked", "init-missing", "INIT", 4, "INIT")),
        (missing(), 11, ("blocked", "init-missing", "INIT", 6, "INIT")),
        (timeout(errors=[error(severity="P1")]), 11, ("blocked", "blocking-error", "INIT", 15, "INIT")),
    ],
)
def test_a_stops_exit_code_is_the_commands_only_within_the_stops_range(outcome, read, stop):
    assert Played(first=[Result(outcome, exit_code=read)]).stop == stop


def test_a_resume_a_skip_and_a_cancel():
    run, person = Played(), {"author": "person", "task": 1}
    run(Result(success(), USAGE))
    run(missing(errors=[P2]))
    given = {"note": "Mended.", "to": "WORK", "resolves": ["slow-query"], "machine": "digest", "name": "standard"}
    written = run(Resume("Mended.", "WORK", False, ("slow-query",), "digest"))
    assert written == [move("HALTED", None, "WORK", "resume", kind="resume", **person | given)]
    assert (run.at.step, run.at.spent, run.at.stop, list(run.at.ledger)) == (5, 0, None, [])
    run(failure())
    assert run(Resume("Leave it.", skip=True)) == [
        move(
            "FAILED",
            None,
            "CONTROLLER",
            "resume",
            kind="resume",
            note="Leave it.",
            skip=True,
            name="standard",
            **person,
        ),
        move("CONTROLLER", "SUCCESS", "WORK", author="engine", task=2),
    ]
    assert run.at.handoff == Handoff(before_tasks={"INIT": success(summary="Ready.")}, last=failure())
    run(failure())
    run(Resume("This too.", skip=True))
    assert run.stop == ("failed", "all-skipped", "CONTROLLER", 10, "WORK")
    run(Resume("After all."))
    assert run.at.plan == Plan(2, 2, 1, (1,))
    cancelled = {"kind": "cancel", "note": "Enough.", "stop_code": 130, "task": 2}
    assert run(Cancel("Enough.")) == [move("WORK", None, "CANCELLED", "cancel", **person | cancelled)]
    assert run.stop == ("failed", "cancelled", "WORK", 130, "WORK")


@pytest.mark.parametrize("event", [Begin(), Checkpoint("Late."), Withhold(), Result(success())])
def test_a_stopped_run_takes_no_event_of_a_driver(event):
    with pytest.raises(RunStopped):
        Played(first=[failure(), event])


def test_an_entry_that_only_follows_from_another_is_no_event():
    with pytest.raises(InvalidArgument):
        event_of(Played().entries[1])


def test_the_engines_own_timeout_changes_nothing_that_is_handed_on():
    run = Played()
    run(partial(remaining=["a"]))
    run(Result(timeout(), author=Author.ENGINE))
    assert (run.at.handoff.remaining, run.at.handoff.checkpoints) == (("a",), {})


def test_what_the_engine_writes_about_huge_reports_is_still_a_valid_outcome():
    run, claim, objections = Played(), success(summary="s" * 900_000), tuple(f"{n:<60000}." for n in range(100))
    run.at, (entry,) = decide(MACHINE, run.at, Result(claim, objections=objections), AT)
    assert [issue.split()[0] for issue in entry.outcome.blocking_issues] == [
        *map(str, range(12)),
        "(76",
        *map(str, range(88, 100)),
    ]
