"""Which concerns a run keeps, and who accepts them. Trees are only names here, so no git is needed."""

import pytest
from attrs import evolve
from engine.events import Events, scan

from phasegate.contract.concerns import Concern
from phasegate.contract.events import Author, Result, Resume, Scanned
from phasegate.contract.scans import Checkout
from phasegate.engine.concerns import handed_up, still_open
from phasegate.engine.files import Files
from phasegate.testing import failure, partial, success

from support import standard

LOOKS = {"read_only": True}
REVIEWED = standard(DONE=LOOKS)
UNREVIEWED = standard(gates=["TEST"], TEST={"run": "test", **LOOKS}, DONE={"run": "ship"})
STRICT = {"run": "test", "keep_tests": "strict"}
OF_FILES, OF_TEST = Concern("large-file", ("It has 10 MB.", "More.")), Concern("old-tests-fail", state="TEST")
CLAIM = success(summary="Did it.")


def passes(tree, *concerns, claim=CLAIM, by=None, **findings):
    return Result(claim, by=by, scan=scan(tree, concerns=concerns, **findings))


def accepting(*names):
    return evolve(CLAIM, extra={"accepts": [{"concern": name, "why": "It is meant."} for name in names]})


def accepted(concern, by, why="It is meant."):
    return evolve(concern, accepted_by=by, why=why)


def reviewing(machine=REVIEWED, tasks=2):
    """A run in DONE, with one concern about the files and one of TEST's."""
    start = Scanned(scan("a", afresh=True)), passes("a"), passes("b", OF_FILES), passes("b", OF_TEST)
    return Events(machine, *start, tasks=tasks)


def holding(run, *concerns):
    run.at = evolve(run.at, files=evolve(run.files, concerns=concerns))
    return run


def test_only_open_concerns_are_handed_up_and_from_every_task():
    files = Files(concerns=(accepted(OF_FILES, "DONE"), OF_TEST), earlier_concerns=(OF_FILES,))
    assert (still_open(files), handed_up(files)) == ((OF_TEST,), (OF_FILES, OF_TEST))


def test_a_reviewer_accepts_what_it_answers_and_the_task_ends_with_that_on_record():
    run = reviewing()(passes("b", claim=accepting("large-file", "old-tests-fail", "other")))
    ended = tuple(evolve(accepted(concern, "DONE"), task=1) for concern in (OF_FILES, OF_TEST))
    assert (run.at.state, run.files.concerns, run.files.earlier_concerns) == ("WORK", (), ended)
    run(passes("c", OF_FILES), passes("c"))
    assert (run.files.concerns, run.files.earlier_concerns) == ((OF_FILES,), ended)
    assert run(accepting("large-file")).files.earlier_concerns == (*ended, evolve(ended[0], task=2))


def test_a_concern_that_is_not_answered_halts_the_run_with_its_evidence():
    run = reviewing()(passes("b", claim=accepting("old-tests-fail")))
    assert run.stop == ("HALTED", "unreviewed", "DONE", 6, "DONE")
    assert run.at.stop.error.message == (
        "DONE reported SUCCESS, but no reviewer has accepted these concerns: large-file.\n- large-file: It has 10 MB."
    )
    assert "concerns: large-file, old-tests-fail." in reviewing()(passes("b")).at.stop.error.message


def test_a_concern_that_the_parent_takes_over_halts_nothing_and_outlasts_its_task():
    going_up = evolve(OF_FILES, goes_up=True)
    run = holding(reviewing(), going_up)(passes("b"))
    assert (run.at.state, run.files.earlier_concerns) == ("WORK", (evolve(going_up, task=1),))


def test_a_reviewer_accepts_nothing_that_it_was_not_shown():
    late = holding(reviewing())(passes("b", OF_FILES, claim=accepting("large-file")))
    changed = reviewing()(passes("c", OF_FILES, claim=accepting("large-file", "old-tests-fail")))
    assert (late.files.concerns, changed.files.concerns) == ((OF_FILES,), (OF_TEST, OF_FILES))


def test_a_worker_accepts_nothing():
    run = reviewing()(failure(), passes("b", claim=accepting("large-file")))
    assert run.files.concerns == (OF_FILES, OF_TEST)


@pytest.mark.parametrize(
    ("result", "by"),
    [
        (passes("b", claim=accepting("large-file"), by="Owner"), "Owner"),
        (Result(accepting("large-file"), author=Author.PERSON), "DONE"),
    ],
)
def test_a_persons_success_accepts_them_all_with_any_reason_that_it_gives(result, by):
    run = reviewing(standard(TEST=STRICT, DONE={"manual": True}))(result)
    assert [(c.accepted_by, c.why) for c in run.files.earlier_concerns] == [(by, "It is meant."), (by, "Did it.")]


@pytest.mark.parametrize("kind", [LOOKS, {"manual": True}])
def test_under_strict_an_agents_report_accepts_nothing(kind):
    run = reviewing(standard(TEST=STRICT, DONE=kind))(passes("b", claim=accepting("large-file")))
    assert run.files.concerns == (OF_FILES, OF_TEST)


def test_under_strict_a_person_who_reports_for_an_agent_accepts_nothing():
    assert reviewing(standard(TEST=STRICT, DONE=LOOKS))(passes("b", by="Owner")).files.concerns == (OF_FILES, OF_TEST)


def test_a_join_accepts_what_its_children_did_and_in_a_simulation_all():
    machine = standard(DONE={"parallel": {"a": {}}, **LOOKS})
    run = reviewing(machine)(passes("b", accepts={"large-file": "It is meant."}))
    assert run.files.concerns == (accepted(OF_FILES, "DONE"), OF_TEST)
    assert [concern.why for concern in reviewing(machine)(CLAIM).files.earlier_concerns] == ["Did it."] * 2


def test_an_acceptance_stands_while_the_files_do_and_its_reason_is_kept_short():
    long = evolve(CLAIM, extra={"accepts": [{"concern": "large-file", "why": "x" * 1_001}]})
    run = reviewing()(passes("b", claim=long), Resume("Look again.", "DONE"))
    run(Scanned(scan("b", concerns=(OF_FILES,))), passes("b", claim=accepting("large-file")))
    assert run.files.concerns == (accepted(OF_FILES, "DONE", "x" * 997 + "..."), OF_TEST)


@pytest.mark.parametrize(
    ("event", "kept"),
    [
        (Scanned(scan("b")), True),
        (Scanned(scan("c")), False),
        (Scanned(scan("c", checkout=Checkout("base"))), True),
        (Scanned(scan("b", checkout=Checkout("base", replaces="b"))), False),
        (Result(partial(), scan=scan("c", checkout=Checkout("base"))), False),
    ],
)
def test_a_change_or_a_merge_drops_the_concerns_and_a_clone_that_is_made_again_does_not(event, kept):
    assert reviewing()(failure(), event).files.concerns == ((OF_FILES, OF_TEST) if kept else ())


def test_a_concern_whose_state_will_not_come_again_outlasts_a_change_but_its_acceptance_does_not():
    run = holding(reviewing(), accepted(OF_FILES, "DONE"), accepted(OF_TEST, "DONE"))
    assert run(Scanned(scan("c"))).files.concerns == (OF_TEST,)


@pytest.mark.parametrize(
    ("result", "kept"),
    [
        (passes("b"), False),
        (passes("b", by="Owner"), True),
        (Result(CLAIM, objections=("No.",), scan=scan("b")), True),
        (Result(partial(), scan=scan("b")), True),
    ],
)
def test_a_state_drops_its_own_concern_by_passing_without_it(result, kept):
    run = reviewing()(failure(return_to="TEST"), result)
    assert run.files.concerns == ((OF_FILES, OF_TEST) if kept else (OF_FILES,))


def test_a_resume_accepts_the_concerns_that_halted_the_run():
    run = reviewing(UNREVIEWED)
    assert run.stop == ("HALTED", "unreviewed", "TEST", 6, "DONE")
    assert run(Resume("It is meant.")).files.concerns == tuple(accepted(c, "a person") for c in (OF_FILES, OF_TEST))
    assert run.entries[0].reason == "A person resumed the run in DONE, and accepted the concerns."


def test_a_resume_that_names_a_state_skips_the_task_or_follows_another_stop_accepts_nothing():
    assert reviewing(UNREVIEWED)(Resume("Back.", "DONE")).files.concerns == (OF_FILES, OF_TEST)
    assert reviewing(UNREVIEWED)(Resume("Leave it.", skip=True)).files.earlier_concerns == ()
    assert reviewing()(failure(), failure(), Resume("On.")).files.concerns == (OF_FILES, OF_TEST)


def test_a_state_outside_a_backlogs_tasks_is_done_again_once_its_concerns_are_accepted():
    first = {"on": {"SUCCESS": "INIT", "FAILURE": "FAILED"}}
    machine = standard(backlog={"verify": "true"}, initial="FIRST", FIRST=first)
    run = Events(machine, Scanned(scan("a", afresh=True)), passes("b", OF_FILES), tasks=1, branch="night")
    assert run.stop == ("HALTED", "unreviewed", "FIRST", 6, "FIRST")
    run(Resume("It is meant."), passes("b", checkout=Checkout("base", is_behind=True)))
    assert (run.at.state, run.files.concerns) == ("INIT", ())
    assert run.files.earlier_concerns == (accepted(OF_FILES, "a person"),)


def test_a_tasks_state_in_a_simulated_backlog_is_not_done_again():
    machine = standard(backlog={"verify": "true"}, gates=["TEST"], TEST=LOOKS, DONE={"run": "ship"})
    assert reviewing(machine).stop == ("HALTED", "unreviewed", "TEST", 6, "DONE")
