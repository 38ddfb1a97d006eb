"""The rules of `must_change`, `read_only` and `protect`, on real repositories."""

import random
import shutil

import pytest
from files.projects import agent, approve, moves, objection, plain_project, watching, worked

from phasegate import InvalidArgument, MachineError, PhasegateError, Run, drive, load_machine

from repositories import commit, git, write
from support import error, play, sample, single, standard

NEW, NEWER = {"code": "new\n"}, {"code": "newer\n"}
TO_COMMIT = {"on": {"SUCCESS": "COMMIT"}}


def test_a_start_outside_a_repository_or_in_an_ignored_folder_is_refused(tmp_path, store):
    write(plain_project(tmp_path / "repository"), {".gitignore": "build/\n", "build/a": ""})
    for folder in (tmp_path, tmp_path / "repository" / "build"):
        with pytest.raises(PhasegateError, match="watches the files") as refused:
            Run.start(watching(), cwd=folder, store=store)
        assert refused.value.exit_code == 3
    assert list(store.runs()) == []


def test_a_machine_with_none_of_the_keys_never_calls_git(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    run = Run.start(standard())
    play(run, *["SUCCESS"] * 4)
    assert (run.state, {entry.tree for entry in run.trail}) == ("COMPLETED", {None})


def test_each_attempt_records_its_tree_and_what_changed(project):
    run = worked(project, watching(), NEW | {"more": ""})
    commit(project)
    attempts = [entry for entry in run.trail if entry.steps]
    assert [entry.changed for entry in attempts] == [(), ("code", "more"), (), ()]
    assert attempts[-1].tree == git(project, "rev-parse", "HEAD^{tree}")


def test_must_change_is_measured_from_the_states_first_entry_in_each_task(project):
    run = worked(project, watching(), {"code": "broken\n"}, {"code": "old\n"}, NEW, {}, tasks=["a", "b"])
    works = [move for move in moves(run) if move.startswith("WORK")]
    assert works == ["WORK SUCCESS TEST", "WORK overruled WORK"] * 2 + ["WORK missing HALTED"]
    assert "report MISSING and say why" in objection(run)


def test_a_resume_from_the_agents_missing_waives_must_change_for_that_task_alone(project):
    run = worked(project, watching(), tasks=["a", "b"])
    run.resume("It is done already.")
    drive(run, {"WORK": agent(project, {}, {}), "DONE": approve})
    assert ([task.status for task in run.tasks], moves(run)[-2]) == (["done", "active"], "WORK overruled WORK")


def test_a_resume_from_the_failure_limit_waives_nothing(project):
    run = worked(project, watching(), {}, {}, {})
    run.resume("Try again.")
    assert run.report(sample("SUCCESS")).overruled


def test_what_a_verify_command_writes_is_not_the_agents_change(project):
    run = worked(project, watching(WORK={"verify": "date +%N > report"}), {}, {})
    assert moves(run)[1:3] == ["WORK overruled WORK"] * 2


def test_what_a_reviewer_edits_is_tested_and_reviewed_again(project):
    run = worked(project, watching(), NEW, reviews=[NEWER, {}])
    assert moves(run)[3:] == ["DONE stale-gate TEST", "TEST SUCCESS DONE", "DONE SUCCESS CONTROLLER"]
    assert (project / "code").read_text() == "newer\n"


def test_a_state_that_keeps_changing_files_reaches_the_failure_limit_and_the_stop_names_them(project):
    run = worked(project, watching(TEST={"run": "echo more >> code"}), NEW)
    assert moves(run)[2:] == ["TEST stale-gate TEST"] * 2 + ["TEST failure-limit ESCALATED"]
    assert "code changed while TEST was at work" in run.error.message


def test_an_agent_cannot_approve_its_own_edit(project):
    machine = load_machine(single(read_only=True))
    run = drive(Run.start(machine), {"WORK": agent(project, NEW, {}, {"code": "old\n"})})
    assert moves(run) == ["WORK overruled WORK", "WORK overruled WORK", "WORK SUCCESS COMPLETED"]


def test_the_failure_cell_decides_if_a_check_also_failed(project):
    run = worked(project, watching(DONE={"verify": "false"}), NEW, reviews=[NEWER])
    assert moves(run)[3] == "DONE overruled WORK"
    assert all(words in objection(run) for words in ("stale-gate", "`false` exited 1"))


def test_a_stale_claim_resolves_no_error(project):
    run = Run.start(watching(INIT={"run": None}, TEST={"run": None}))
    play(run, "SUCCESS")
    write(project, NEW)
    play(run, sample("SUCCESS", errors=[error()]), "SUCCESS")
    write(project, NEWER)
    assert (play(run, sample("SUCCESS", resolves=["slow-query"])).rule, len(run.open_errors)) == ("stale-gate", 1)


def test_a_command_is_not_started_under_another_states_broken_seal(project):
    committing = {"run": "echo ran >> .git/ran", "read_only": True, "on": {"SUCCESS": "CONTROLLER", "FAILURE": "WORK"}}
    edits = [NEWER]

    def person(entry):
        if entry.target == "COMMIT" and edits:
            write(project, edits.pop())

    run = worked(project, watching(DONE=TO_COMMIT, COMMIT=committing), NEW, listeners=[person])
    assert moves(run)[4:6] == ["COMMIT stale-gate TEST", "TEST SUCCESS DONE"]
    assert (run.state, (project / ".git" / "ran").read_text()) == ("COMPLETED", "ran\n")


def test_the_reports_that_a_read_only_command_makes_are_left_out_even_once_committed(project):
    run = worked(
        project,
        watching(TEST={"run": "date +%N > report"}),
        NEW,
        lambda f: (write(f, NEWER), commit(f)),
        tasks=["a", "b"],
    )
    assert (run.state, run.metrics.overruled, git(project, "ls-files", "report")) == ("COMPLETED", 0, "report")


def test_a_persons_edit_during_a_stop_is_tested_again(project):
    run = drive(Run.start(watching()), {"WORK": agent(project, NEW), "DONE": agent(project)})
    write(project, NEWER)
    run.resume("I touched it up.", to="DONE")
    assert run.report(sample("SUCCESS")).rule == "stale-gate"


@pytest.mark.parametrize(
    "edit", [{"test_old": "weaker\n"}, {"test_old": None}, {"test_old": None, "test_b": "check\n"}]
)
def test_a_protected_file_may_not_be_changed_removed_or_renamed(project, edit):
    run = worked(project, watching(protect=["test_*"]), NEW | edit)
    assert objection(run).startswith("path-violation: protected files were changed, renamed or removed: test_old.")
    assert "-check" in objection(run)


def test_new_files_stay_free_until_the_next_task(project):
    turns = [{"code": "broken\n", "test_new": "1"}, NEW | {"test_new": "2"}, {"test_new": "3"}]
    run = worked(project, watching(protect=["test_*"]), *turns, tasks=["a", "b"])
    assert ([task.status for task in run.tasks], run.metrics.overruled) == (["done", "active"], 1)


def test_a_violation_by_an_earlier_attempt_overrules_agents_and_commands(project):
    machine = watching(
        protect=["test_*"], WORK={"on": {"FAILURE": "TEST"}}, TEST={"run": "echo more >> test_old", "read_only": False}
    )
    run = drive(
        Run.start(machine),
        {"WORK": lambda step: (write(project, {"test_old": ""}), sample("FAILURE"))[1], "DONE": approve},
    )
    assert moves(run)[1:3] == ["WORK FAILURE TEST", "TEST overruled WORK"]


def test_what_a_command_changes_is_accepted_and_then_protected(project):
    machine = watching(protect=["test_*"], INIT={"run": "echo formatted > test_old"})
    run = worked(project, machine, NEW | {"test_old": "check\n"}, {"test_old": "formatted\n"})
    assert (run.state, moves(run)[1]) == ("COMPLETED", "WORK overruled WORK")


def test_a_resume_accepts_only_what_changed_while_the_run_was_stopped(project):
    write(project, {"test_other": "check\n"})
    run = worked(project, watching(protect=["test_*"]), NEW | {"test_old": "the agent's\n"})
    write(project, {"test_other": "a person's\n"})
    run.resume("I mended the other test.")
    run.report(sample("SUCCESS"))
    assert list(run.trail[-1].findings.violations) == ["test_old"]


def test_picking_up_after_a_crash_accepts_nothing(project, store):
    def dying(step):
        write(project, {"test_old": ""})
        raise KeyboardInterrupt

    run = Run.start(watching(protect=["test_*"]), store=store)
    for _ in range(10):
        with pytest.raises(KeyboardInterrupt):
            drive(run, {"WORK": dying, "DONE": approve})
    drive(run, {"WORK": dying, "DONE": approve}).resume("It kept being cut off.")
    assert (run.report(sample("SUCCESS")).overruled, objection(run)[:14]) == (True, "path-violation")


def test_a_persons_own_step_may_change_a_protected_file(project):
    run = drive(Run.start(watching(protect=["test_*"], WORK={"manual": True})), {"DONE": approve})
    write(project, {"test_old": "mended\n"})
    run.report(sample("SUCCESS"), by="Ann")
    assert (drive(run, {"DONE": approve}).state, run.metrics.overruled) == ("COMPLETED", 0)


def test_what_one_state_may_change_is_no_violation_in_a_state_that_may_not(project):
    run = worked(
        project,
        watching(DONE={"protect": ["code"], "read_only": False}),
        NEW,
        reviews=[NEWER, NEW],
    )
    assert moves(run)[3] == "DONE overruled WORK"
    assert "-new\n+newer" in objection(run)


def test_a_skip_cannot_also_unprotect(project):
    with pytest.raises(InvalidArgument, match="Choose one"):
        worked(project, watching()).resume("Both.", skip=True, unprotect=True)


def test_a_worker_is_not_kept_from_old_tests_that_nothing_protects(project):
    worker = agent(project, NEW)
    drive(Run.start(watching(protect=["*.yaml"])), {"WORK": worker, "DONE": approve})
    assert ("> - *.yaml" in worker.steps[0].prompt, "in new files" in worker.steps[0].prompt) == (True, False)


def test_the_prompt_gives_the_rules_and_the_honest_ways_out(project):
    worker, reviewer = agent(project, NEW), agent(project, {})
    drive(Run.start(watching(protect=["test_*"])), {"WORK": worker, "DONE": reviewer})
    for words in ("> - test_*", "Put new tests in new files", "If nothing needs to change, report MISSING"):
        assert words in worker.steps[0].prompt
    assert all(words in reviewer.steps[0].prompt for words in ("Change no file", "> - code (+1 -1)"))


def test_a_secret_in_a_protected_file_stays_out_of_the_trail(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "s3cr3t-value-1234")
    run = worked(project, watching(protect=["test_*"]), {"test_old": "s3cr3t-value-1234\n"})
    assert ("+***" in objection(run), "s3cr3t" in str(run.snapshot())) == (True, False)


def test_when_git_fails_the_run_halts_with_30_and_the_work_is_not_paid_for_twice(project):
    worker = agent(
        project, lambda folder: (write(folder, NEW), (folder / ".git").rename(folder.parent / f"{folder.name}.git"))
    )
    run = drive(Run.start(watching()), {"WORK": worker, "DONE": approve})
    assert (run.state, run.exit_code) == ("HALTED", 30)
    (project.parent / f"{project.name}.git").rename(project / ".git")
    run = Run.restore(run.machine, run.snapshot())
    run.resume("Git is back.")
    assert (drive(run, {"WORK": worker, "DONE": approve}).state, len(worker.steps)) == ("COMPLETED", 1)


def test_a_run_whose_trees_are_lost_halts_and_a_resume_measures_from_there(project):
    turn = lambda folder: (write(folder, NEWER), shutil.rmtree(folder / ".phasegate"))  # noqa: E731
    write(project, NEW)
    run = worked(project, watching(), turn)
    assert run.exit_code == 30
    run.resume("I cleaned the folder.")
    assert "trees are lost" in run.trail[-1].warning


def test_a_mended_machine_can_begin_to_watch(project):
    run = Run.start(standard())
    play(run, "SUCCESS", "FAILURE")
    run.resume("Watch the files.", machine=watching())
    assert run.report(sample("SUCCESS")).overruled


def test_a_baseline_with_no_tests_counts_as_none_and_the_run_says_so(project):
    report = '<testsuite><testcase classname="a" name="b"/></testsuite>'
    command = f'grep -q new code && mkdir "$PHASEGATE_JUNIT" && echo \'{report}\' > "$PHASEGATE_JUNIT/a.xml"'
    run = worked(project, watching(TEST={"run": command, "keep_tests": True}), NEW)
    assert (run.state, ["has no tests" in entry.warning for entry in run.trail if entry.warning]) == (
        "COMPLETED",
        [True],
    )


def test_what_a_baseline_writes_is_not_the_tasks_change_and_a_skip_takes_another(project):
    write(project, {"report": "untracked\n"})
    command = "date +%N | tee report test_old >> .git/runs"
    run = worked(project, watching(protect=["test_*"], TEST={"run": command, "keep_tests": True}), {}, tasks=["a", "b"])
    assert objection(run).startswith("no-change")
    run.resume("Leave it.", skip=True)
    assert (len((project / ".git" / "runs").read_text().split()), run.report(sample("SUCCESS")).overruled) == (2, True)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"keep_tests": True}, "reads the report of a `run` command"),
        ({"read_only": True, "must_change": True}, "could never pass"),
        ({"protect": ["../secrets"]}, "inside the working directory"),
        ({"protect": ["tests\\unit"]}, "Write / between folders"),
        ({"protect": "a\nb"}, "each pattern as an item"),
    ],
)
def test_keys_that_could_not_work_do_not_load(keys, said):
    with pytest.raises(MachineError, match=said):
        load_machine(single(**keys))


def test_a_pattern_may_begin_with_a_dot_and_a_slash(project):
    assert "path-violation" in objection(worked(project, watching(protect="./test_old"), {"test_old": ""}))


CHAIN = ("TEST", "DONE", "SHIP")


@pytest.mark.parametrize("seed", range(8))
def test_a_task_that_ends_in_read_only_states_ends_on_the_tree_that_they_all_passed(project, seed):
    """Anyone edits at any time: each step, and a person between steps and during stops. Edits can undo each other."""
    chance, passed, ended, seen = random.Random(seed), {}, [], {}
    kinds = {name: chance.choice([{"run": None}, {"run": "true"}, {"run": None, "manual": True}]) for name in CHAIN}
    ship = {"read_only": True, "on": {"SUCCESS": "CONTROLLER", "FAILURE": ["WORK", "DONE"]}} | kinds["SHIP"]
    machine = watching(TEST=kinds["TEST"], DONE=kinds["DONE"] | {"on": {"SUCCESS": "SHIP"}}, SHIP=ship)

    def files():
        return {name: (project / name).read_text() for name in ("code", "test_old", "new") if (project / name).exists()}

    def maybe_edit(odds, *more):
        if chance.random() < odds:
            write(project, {chance.choice(["code", "test_old", *more]): str(chance.randrange(3))})

    def step(step):
        # A file that appears while a read-only command runs is taken for its report, and is left out.
        maybe_edit(0.9 if step.state == "WORK" else 0.15, *(() if step.kind == "run" else ["new"]))
        seen[step.state] = files()
        code = chance.choices(["SUCCESS", "FAILURE", "PARTIAL", "MISSING"], [20, 2, 1, 1])[0]
        return sample(code, return_to=chance.choice(machine.states[step.state].on[code]))

    def listen(entry):
        if entry.code == "SUCCESS" and entry.source in CHAIN:
            passed[entry.source] = seen[entry.source]
        if (entry.code, entry.source) == ("SUCCESS", "SHIP"):
            ended.append([passed.pop(name) for name in CHAIN] == [files()] * len(CHAIN))
        maybe_edit(0.06)

    run = Run.start(machine, tasks=["a", "b"], listeners=[listen])
    while drive(run, step, replace=("WORK", *CHAIN)).state != "COMPLETED":
        maybe_edit(0.5)
        run.resume("Go on.")
    assert ended == [True, True]
