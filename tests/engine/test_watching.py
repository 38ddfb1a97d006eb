"""What a run remembers of the files, and holds against a claim. Trees are only names here, so no git is needed."""

import pytest
from attrs import evolve
from engine.events import P2, Events, job_at, scan

from phasegate import load_machine
from phasegate.contract.events import Begin, ChildResumed, ChildStopped, Note, Report, Result, Resume, Scanned, Withhold
from phasegate.contract.faults import Fault
from phasegate.contract.scans import IF_NOTHING_TO_DO, WAY_OUT, Checkout, FileBriefing
from phasegate.engine import watching
from phasegate.engine.files import Due, Files, Seal
from phasegate.engine.position import Plan, Position
from phasegate.testing import failure, missing, partial, success
from phasegate.tree.schedule import Work

from support import single, standard

LOOKS = {"read_only": True}
STATES = {"WORK": {"must_change": True}, "TEST": {"run": "test", "keep_tests": True, **LOOKS}, "DONE": LOOKS}
MACHINE = standard(protect=["test_*"], **STATES)
BACKLOG = standard(backlog={"verify": "true"}, **STATES)
REVIEWED = standard(WORK={"must_change": True, "parallel": {"a": {}}}, TEST={"parallel": {"a": {}}, **LOOKS})
PLAIN = standard()
CLAIM = success(summary="Did it.")
REPORT = Report(CLAIM)
BUSY = Fault("Busy.", 32)


def passes(tree, *changed, **findings):
    return Result(CLAIM, scan=scan(tree, *changed, **findings))


def working(machine=MACHINE, tasks=2):
    return Events(machine, Scanned(scan("a", afresh=True)), passes("a"), tasks=tasks)


def at(state, started=1, branch=None, **files):
    return Position("r", state, plan=Plan(2, started), branch=branch, files=Files(**files))


FULL = Files(
    "tree",
    start="start",
    protected="protected",
    entered={"WORK": "start", "MORE": "more"},
    seal=Seal("TEST", "sealed", ("old",)),
    summary=("M old",),
    due=Due.PLAIN,
    unseen=True,
    waived=True,
    unprotected=True,
    baselines={"TEST": "first", "OTHER": "other"},
    passed={"TEST": "second"},
    adds_tests=True,
    had_baseline=True,
    unjudged=REPORT,
    checkout=Checkout("base"),
)
SEEN = evolve(FULL, tree="new", due=None, unseen=False)


def test_a_run_starts_knowing_nothing_and_with_a_look_due():
    assert Files() == Files("", "", "", {}, None, (), None, False, False, False, {}, {}, False, False, None, Checkout())
    assert [due.value for due in Due] == ["afresh", "stopped", "plain"]
    assert Events(MACHINE).files == Files(due=Due.AFRESH)
    assert Events(standard(INIT=LOOKS)).files == Files(due=Due.AFRESH, seal=Seal("INIT", "", ()))
    assert Events(PLAIN, Begin(), CLAIM).files == Files()


def test_a_sight_moves_only_what_it_has_found_to_have_moved():
    assert FULL.seeing(scan("new")) == evolve(SEEN, seal=Seal("TEST", "sealed"), summary=())
    found = {"rebased": {"start": "moved"}, "protected": "kept", "unsealed": ("x",), "checkout": Checkout("other")}
    assert FULL.seeing(scan("new", summary=("A x",), **found)) == evolve(
        SEEN,
        start="moved",
        protected="kept",
        entered={"WORK": "moved", "MORE": "more"},
        seal=Seal("TEST", "sealed", ("x",)),
        summary=("A x",),
        checkout=Checkout("other"),
    )
    assert FULL.seeing(scan("tree")).summary == ("M old",)
    assert FULL.seeing(scan("tree", rebased={"start": "moved"})).summary == ()


def test_a_task_is_measured_afresh_and_another_base_has_its_own_tests():
    entered = {"WORK": "new", "MORE": "new"}
    afresh = evolve(SEEN, start="new", protected="new", entered=entered, seal=Seal("TEST", "new"), summary=())
    assert FULL.seeing(scan("new", afresh=True)) == afresh
    based = evolve(afresh, baselines={}, had_baseline=False, checkout=Checkout("other"))
    assert FULL.seeing(scan("new", afresh=True, checkout=Checkout("other"))) == based


def test_the_next_task_starts_from_the_last_tree_and_from_the_report_that_passed():
    kept = Files("tree", "tree", "tree", unseen=True, had_baseline=True, checkout=Checkout("base"))
    baselines = {"TEST": "second", "OTHER": "other"}
    assert FULL.for_next_task(skipped=False) == evolve(kept, due=Due.PLAIN, baselines=baselines)
    assert FULL.for_next_task(skipped=True) == evolve(kept, due=Due.AFRESH)


def test_a_task_from_its_first_look_to_the_next_task():
    run = working()
    assert run.files == Files("a", "a", "a", entered={"WORK": "a"})
    run(Scanned(scan("a", tests={"TEST": "1", "MORE": "0"}), "Slow."))
    look = {"kind": "look", "source": "WORK", "task": 1, "reason": "The baseline of TEST and MORE was taken."}
    assert run.written == [
        look | {"warning": "Slow.", "tree": "a", "findings": {"tests": [["TEST", "1"], ["MORE", "0"]]}}
    ]
    measured = Files("a", "a", "a", {"WORK": "a"}, baselines={"TEST": "1", "MORE": "0"}, had_baseline=True)
    assert run.files == measured
    assert run(passes("b", "code")).files == evolve(measured, tree="b", seal=Seal("TEST", "b"))
    assert run.entries[0].changed == ("code",)
    run(passes("b", tests={"TEST": "2"}))
    assert run.files == evolve(measured, tree="b", seal=Seal("TEST", "b"), passed={"TEST": "2"})
    run(passes("b"))
    assert run.files == Files("b", "b", "b", {"WORK": "b"}, baselines={"TEST": "2", "MORE": "0"}, had_baseline=True)


def test_the_first_task_keeps_what_came_before_it_but_for_the_seal():
    run = Events(standard(INIT=LOOKS, WORK=LOOKS), Scanned(scan("a", afresh=True)))
    run(passes("b", summary=("M x",)))
    assert run.files == Files("b", "a", "a", seal=Seal("WORK", "b"), summary=("M x",))


def test_work_that_was_sent_back_is_still_measured_from_where_it_was_first_entered():
    run = working()(passes("b"), Result(failure(), scan=scan("b", tests={"TEST": "1"})))
    assert run.files == Files("b", "a", "a", {"WORK": "a"})


def test_a_state_with_its_own_protect_asks_for_a_new_baseline_once_it_has_passed():
    run = working(standard(**STATES | {"WORK": {"protect": ["src"]}}))
    assert not run(partial()).files.adds_tests
    assert run(CLAIM).files.adds_tests
    assert run(CLAIM).files.adds_tests
    assert run(Scanned(scan("b", tests={"TEST": "1"}))).files.adds_tests is False


@pytest.mark.parametrize(
    ("seen", "reason"),
    [
        (scan("b"), "The files were looked at."),
        (scan("b", "x", "y"), "2 files changed between attempts."),
        (scan("b", afresh=True, checkout=Checkout("0123456789abc")), "The clone is at 0123456789."),
        (scan("b", checkout=Checkout("base", "start")), "The clone has the work."),
        (scan("b", checkout=Checkout("base")), "The clone is to be made again."),
        (
            scan("b", checkout=Checkout("0123456789abc", replaces="old", marked=("x",), overridden=("y",))),
            "The work was merged with 0123456789, with 2 conflicts.",
        ),
    ],
)
def test_a_look_says_what_it_found(seen, reason):
    assert working()(Scanned(seen)).entries[0].reason == reason


def test_a_look_renews_a_states_own_seal_and_no_other():
    run = working()(passes("b"), Scanned(scan("c", unsealed=("x",))))
    assert run.files.seal == Seal("TEST", "c")
    assert run(passes("c"), Scanned(scan("d", unsealed=("x",)))).files.seal == Seal("TEST", "c", ("x",))


def test_only_a_command_has_its_seal_renewed_when_it_goes_again():
    changed = Result(partial(), scan=scan("c", unsealed=("x",)))
    assert working()(passes("b"), changed).files.seal == Seal("TEST", "c")
    assert working(standard(TEST=LOOKS))(passes("b"), changed).files.seal == Seal("TEST", "b", ("x",))
    back = working(standard(TEST=LOOKS, DONE=LOOKS))(passes("b"), passes("b"), passes("c", unsealed=("x",)))
    assert back.files.seal == Seal("TEST", "c")


@pytest.mark.parametrize(
    ("event", "unseen"), [(Begin(), True), (BUSY, True), (Note("Hm."), False), (Resume("Moved.", cwd="/x"), False)]
)
def test_work_may_have_been_done_unseen(event, unseen):
    assert working()(event).files == Files("a", "a", "a", {"WORK": "a"}, unseen=unseen)


def test_a_claim_with_no_change_is_overruled():
    run = working()(passes("a"))
    assert run.moved == ("overruled", "WORK")
    assert run.entries[0].outcome == failure(
        reason="no-change: SUCCESS was claimed, but the files are as they were before WORK.",
        attempted=["Did it."],
        blocking_issues=["No file has changed. Files that git ignores do not count."],
        remediation=f"Make the change. {IF_NOTHING_TO_DO}",
    )


def test_a_change_to_a_protected_file_and_a_failed_check_are_one_failure():
    run = working()(Result(CLAIM, objections=("No.",), scan=scan("b", violations={"x": "-1", "y": "-2"})))
    assert run.entries[0].outcome == failure(
        reason="path-violation: protected files were changed, renamed or removed: x, y. "
        "SUCCESS was claimed, but 1 check failed.",
        attempted=["Did it."],
        blocking_issues=["Undo this change to x:\n-1", "Undo this change to y:\n-2", "No."],
        remediation=f"Put each of them back exactly as it was. {WAY_OUT} "
        "Put right what the checks found, then report again.",
    )


def test_a_broken_seal_goes_back_to_its_state_unless_more_is_wrong():
    run = working()(passes("b"), passes("b"), passes("c", unsealed=("x",)))
    stale = run.entries[0].outcome
    assert (run.moved, stale.attempted) == (("stale-gate", "TEST"), ("Did it.",))
    assert stale.reason == "stale-gate: DONE only looks, and files changed after TEST saw them: x."
    assert run.entries[0].reason.startswith("The files have changed since TEST saw them")
    run(passes("d", unsealed=("x",)))
    assert run.moved == ("stale-gate", "TEST")
    assert run.entries[0].outcome.blocking_issues == ("x changed while TEST was at work.",)
    run = working()(passes("b"), passes("b"), passes("c", unsealed=("x",), violations={"x": "-1"}))
    assert run.moved == ("overruled", "WORK")


def test_an_agent_that_breaks_its_own_seal_is_overruled_and_may_try_again():
    run = working(standard(WORK=LOOKS))(passes("b", unsealed=("x",)))
    assert run.moved == ("overruled", "WORK")


def test_a_command_under_a_broken_seal_is_not_started():
    machine = standard(TEST=LOOKS, DONE={"run": "ship", **LOOKS})
    run = working(machine)(passes("b"), passes("b"))
    assert job_at(machine, run.at).work is Work.ATTEMPT
    assert job_at(machine, run(Scanned(scan("c", unsealed=("x",)))).at).work is Work.WITHHOLD
    stale = run(Withhold()).entries[0].outcome
    assert (run.moved, stale.attempted) == (("stale-gate", "TEST"), ("Nothing: the command was not started.",))
    assert (stale.reason.startswith("stale-gate: DONE only"), run.files.unseen) == (True, False)
    assert job_at(MACHINE, at("TEST", seal=Seal("TEST", "b", ("x",)))).work is Work.ATTEMPT


@pytest.mark.parametrize(
    ("last", "due", "waived"),
    [
        (Result(missing(), scan=scan("a")), Due.STOPPED, True),
        (Result(failure(), scan=scan("a")), Due.STOPPED, False),
        (Result(Fault("Gone.", 7)), Due.PLAIN, False),
    ],
)
def test_a_resume_asks_for_a_look_and_waives_the_change_only_after_a_missing(last, due, waived):
    run = working()(last, Resume("Go on."))
    assert (run.files.due, run.files.waived, run.files.unprotected) == (due, waived, False)
    assert run(passes("a")).at.state == ("TEST" if waived else "WORK")


def test_what_a_person_has_lifted_lasts_for_the_task():
    run = working()(missing(), Resume("Go on.", unprotect=True))
    assert (
        run.entries[0].reason
        == "A person resumed the run in WORK, and lifted the protection of files and tests for this task."
    )
    run(Result(failure(), scan=scan("a")), Resume("Again."))
    assert (run.files.waived, run.files.unprotected) == (True, True)
    assert run(failure(), Resume("Leave it.", skip=True)).files == Files(
        "a", "a", "a", {"WORK": "a"}, due=Due.AFRESH, unseen=True
    )


def test_a_missing_in_another_state_waives_nothing():
    assert not working()(passes("b"), missing(), Resume("Go on.")).files.waived


def test_a_mended_machine_may_begin_or_cease_to_watch():
    run = Events(PLAIN, CLAIM, failure())
    run.machine = MACHINE
    assert run(Resume("Watch.", machine="digest")).files.due is Due.AFRESH
    run = working()(passes("b"), missing())
    run.machine = PLAIN
    assert run(Resume("Do not.", machine="digest")).files.seal is None


def test_a_report_that_git_could_not_judge_is_kept_until_it_is_judged():
    unjudged = Result(BUSY, unjudged=REPORT)
    assert working()(unjudged).files.unjudged == REPORT
    assert working()(unjudged, passes("b")).files.unjudged is None
    assert Events(MACHINE, unjudged, BUSY).files.unjudged == REPORT


@pytest.mark.parametrize(
    ("resume", "kept"), [(Resume("On."), REPORT), (Resume("On.", machine="new"), None), (Resume("On.", "INIT"), None)]
)
def test_an_unjudged_report_outlasts_a_resume_only_in_the_same_step_and_machine(resume, kept):
    run = Events(standard(INIT={"on": {"SUCCESS": "TEST"}}, **STATES), passes("a"))
    assert run(Result(Fault("Gone.", 7), unjudged=REPORT), resume).files.unjudged == kept


def test_children_start_after_a_look_and_go_on_under_the_seal_that_they_started_with():
    run = working(REVIEWED)
    assert run.files.due is Due.PLAIN
    run(passes("b"), Scanned(scan("c")), Begin())
    assert run.files.due is None
    run.at = evolve(run.at, files=evolve(run.files, tree="d"))
    for again in (ChildResumed(), Resume("Go on.")):
        run(ChildStopped(missing()), again)
        assert (run.files.seal, run.files.due, run.files.waived) == (Seal("TEST", "c"), None, False)
    assert run(Result(missing(), scan=scan("d")), Resume("Anew.")).files.seal == Seal("TEST", "d")
    assert Events(REVIEWED, CLAIM).files.due is Due.AFRESH


@pytest.mark.parametrize(("outcome", "waived"), [(missing(), True), (failure(), False)])
def test_a_child_that_halted_and_goes_on_waives_the_change(outcome, waived):
    run = working(REVIEWED)(ChildStopped(outcome), ChildResumed())
    assert run.files.waived is waived
    assert run(ChildStopped(failure()), ChildResumed()).files.waived is waived


def test_a_backlog_forgets_the_files_when_it_comes_to_its_tasks():
    run = Events(BACKLOG, Scanned(scan("a", afresh=True)), tasks=2, branch="night")
    assert run.files.tree == "a"
    assert run(passes("b")).files == Files(due=Due.AFRESH)


@pytest.mark.parametrize(
    ("base", "outcome", "behind"), [("base", failure(), True), ("base", partial(), False), ("", failure(), False)]
)
def test_a_task_that_cannot_land_is_behind_its_branch(base, outcome, behind):
    run = Events(BACKLOG.of_one_task, Scanned(scan("a", afresh=True, checkout=Checkout(base, "a"))))
    assert not run(passes("b"), failure()).files.checkout.is_behind
    assert run(passes("b"), passes("b"), passes("b"), outcome).files.checkout == Checkout(base, "a", is_behind=behind)


def test_a_task_does_not_reach_land_with_an_open_p2():
    run = Events(BACKLOG.of_one_task, success(errors=[P2]), CLAIM, CLAIM)
    assert run.moved == ("overruled", "WORK")


TAKEN = {"baselines": {"TEST": "1"}}


@pytest.mark.parametrize(
    ("machine", "position", "due", "tree", "look"),
    [
        (MACHINE, at("WORK", **TAKEN), False, False, False),
        (MACHINE, at("WORK"), True, True, True),
        (MACHINE, at("WORK", due=Due.PLAIN, **TAKEN), True, True, True),
        (MACHINE, at("WORK", checkout=Checkout("base"), **TAKEN), True, True, True),
        (MACHINE, at("TEST", **TAKEN), False, True, True),
        (MACHINE, at("HALTED", due=Due.PLAIN), False, False, False),
        (standard(TEST={"run": "test"}), at("TEST", due=Due.PLAIN), False, False, False),
        (BACKLOG, at("WORK", **TAKEN), False, False, True),
        (BACKLOG, at("HALTED"), False, False, False),
    ],
)
def test_when_the_files_are_looked_at(machine, position, due, tree, look):
    asked = (watching.is_scan_due, watching.is_tree_wanted, watching.wants_scan)
    assert [ask(machine, position) for ask in asked] == [due, tree, look]


@pytest.mark.parametrize(
    ("position", "due"),
    [
        (at("INIT", 0), ["TEST"]),
        (at("TEST", 0), []),
        (at("TEST", 1), ["TEST"]),
        (at("TEST", 1, **TAKEN), []),
        (at("TEST", 0, adds_tests=True, **TAKEN), ["TEST"]),
        (at("INIT", 0, "night"), []),
    ],
)
def test_when_a_baseline_is_taken(position, due):
    assert watching.baselines_due(BACKLOG, position) == due


def test_a_step_is_told_of_its_own_files_or_else_of_those_above_it():
    above, own = Files(summary=("M a",), checkout=Checkout("a")), Files(summary=("M b",), checkout=Checkout("b"))
    assert watching.briefing([Files()]) == FileBriefing((), False, None) == FileBriefing()
    assert watching.briefing([Files(unjudged=REPORT)]) == FileBriefing(unjudged=True)
    assert watching.briefing([Files(), above, Files()]) == FileBriefing(("M a",), checkout=Checkout("a"))
    assert watching.briefing([above, own]) == FileBriefing(("M b",), checkout=Checkout("b"))


def test_a_seal_from_before_the_tasks_does_not_cover_the_first():
    machine = standard(INIT=LOOKS | {"on": {"FAILURE": "WORK"}}, WORK=LOOKS)
    assert working(machine).files.seal == Seal("WORK", "a")


def test_a_resume_that_goes_back_to_an_earlier_states_children_seals_anew():
    run = working(standard(TEST={"parallel": {"a": {}}, **LOOKS}, DONE=LOOKS))(passes("b"), passes("b"))
    assert run(Scanned(scan("c")), Fault("Gone.", 7), Resume("Back.", "TEST")).files.seal == Seal("TEST", "c")


@pytest.mark.parametrize(
    ("results", "objectors"),
    [
        ([passes("a")], ("must_change",)),
        (
            [evolve(passes("b", violations={"x": "-1"}), objections=("No.",), objectors=("verify",))],
            ("protect", "verify"),
        ),
        ([passes("b"), passes("c", unsealed=("x",))], ("read_only",)),
    ],
)
def test_an_overruled_claim_names_the_rules_that_objected(results, objectors):
    assert working()(*results).entries[0].objectors == objectors


def test_what_the_judges_remember_outlasts_a_task_and_a_backlogs_tasks():
    assert Files(memory={"judge": "x"}).for_next_task(skipped=False).memory == {"judge": "x"}
    run = Events(BACKLOG, Scanned(scan("a", memory={"judge": "x"})), passes("a", memory={"more": "y"}), branch="night")
    assert run.files.memory == {"judge": "x", "more": "y"}


@pytest.mark.parametrize(
    ("position", "due", "wanted"),
    [(at("WORK"), True, True), (at("WORK", tree="a"), False, False), (at("TEST", tree="a"), False, True)],
)
def test_a_run_that_watches_with_no_key_of_its_own_scans_at_first_and_before_a_command(position, due, wanted):
    machine, asks = standard(TEST={"run": "test"}), (watching.is_scan_due, watching.is_tree_wanted, watching.wants_scan)
    assert [ask(machine, position, watched=True) for ask in asks] == [due, wanted, wanted]
    assert not any(ask(machine, position) for ask in asks)


def test_a_run_that_starts_to_watch_under_newer_rules_is_scanned_first():
    machine, position = load_machine(single(each="inputs.pages", must_change=True)), evolve(at("WORK"), rules=3)
    assert watching.is_scan_due(machine, position)
    assert not watching.is_scan_due(machine, evolve(at("WORK", tree="a"), rules=3))


def test_a_backlog_may_start_at_its_controller():
    machine = standard(backlog={"verify": "true"}, initial="CONTROLLER", INIT=None)
    assert Events(machine, tasks=1, branch="night").files == Files(due=Due.AFRESH)
