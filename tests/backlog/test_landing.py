"""Tasks are answered one step at a time here, so that the order in which they meet is fixed."""

import shutil
from pathlib import Path

import pytest

from phasegate import InvalidArgument, PersonRequired, drive

from backlogs import child, commands, failing_commits, files_on, night, statuses, step_of, subjects, work, worktrees
from repositories import commit, git, repository, write
from support import cli, sample


def text(step, name):
    return Path(step.cwd, name).read_text()


def test_each_task_becomes_one_commit_with_its_first_line_and_its_workers_summary(project, store):
    run = night("A", "B A", store=store)
    work(run, "A", {"a": "a"})
    second = step_of(run, "B")
    assert (text(second, "a"), second.path, second.run_id) == ("a", "WORK", "night/B")
    assert f"- A: {sample('SUCCESS')['summary']}" in second.prompt
    assert "a git repository of your own" in second.prompt
    work(run, "B", {"b": "b", "list.txt": None})
    assert (run.state, subjects(project), worktrees(project)) == ("COMPLETED", ["Do A", "Do B"], [])
    assert (
        git(project, "log", "-1", "--format=%an %b", "phasegate/night").partition("\n\nPhasegate-Run: night\n")[0]
        == f"phasegate {sample('SUCCESS')['summary']}"
    )


def test_two_tasks_that_are_green_alone_and_red_together_never_both_land(project, store, tmp_path):
    verify = "! (test -e a && test -e b) || { echo a and b clash; false; }"
    run = night("A", "B", store=store, verify=verify, jobs=2)
    work(run, "A", {"a": "a"})
    work(run, "B", {"b": "b"})
    again = step_of(run, "B")
    assert (again.feedback.blocking_issues, text(again, "a"), text(again, "b")) == (("a and b clash",), "a", "b")
    for _ in range(2):
        work(run, "B", {})
    assert (statuses(run), child(run, "B").error.error_code) == ("A:done B:stopped", "failure-limit")
    assert (files_on(project), failing_commits(project, verify, tmp_path / "clone")) == (["a"], [])


def test_a_conflict_is_sent_back_and_mended_and_markers_never_land(project, store):
    run = night("A", "B", store=store, jobs=2)
    work(run, "A", {"list.txt": "A\ntwo\n", "a": "a"})
    work(run, "B", {"list.txt": "B\ntwo\n", "b": "b"})
    mending = step_of(run, "B")
    assert mending.feedback.blocking_issues == ("list.txt has conflict markers.",)
    assert "<<<<<<<" in text(mending, "list.txt")
    assert "> - b (new, +1 -0)" in mending.prompt
    assert "> - a (new" not in mending.prompt
    work(run, "B", {})
    assert subjects(project) == ["Do A"]
    work(run, "B", {"list.txt": "A\nB\ntwo\n"})
    assert (run.state, git(project, "show", "phasegate/night:list.txt")) == ("COMPLETED", "A\nB\ntwo")
    assert git(project, "diff", "--name-only", "phasegate/night~", "phasegate/night").split() == ["b", "list.txt"]


def test_a_file_that_cannot_be_merged_is_the_branchs_and_the_tasks_own_is_kept(project, store):
    run = night("A", "B", store=store, jobs=2)
    work(run, "A", {"logo": "\0A"})
    work(run, "B", {"logo": "\0B"})
    step = step_of(run, "B")
    (kept,) = git(project, "for-each-ref", "--format=%(refname)", "refs/phasegate").split()
    assert (text(step, "logo"), git(project, "show", f"{kept}:logo")) == ("\0A", "\0B")
    assert "it is the branch's version" in step.feedback.blocking_issues[0]
    assert kept in step.prompt


def test_a_conflicted_file_is_not_protected_and_the_others_that_came_in_are(project, store):
    run = night("A", "B", store=store, jobs=2, states={"WORK": {"protect": ["test_*"]}})
    work(run, "A", {"test_both": "A\n", "test_a": "A\n"})
    work(run, "B", {"test_both": "B\n", "test_b": "B\n"})
    work(run, "B", {"test_both": "A\nB\n", "test_a": "spoilt\n", "test_b": "better\n"})
    assert "path-violation" in (reason := step_of(run, "B").feedback.reason)
    assert ("test_a" in reason, "test_b" in reason) == (True, False)
    work(run, "B", {"test_a": "A\n"})
    assert run.state == "COMPLETED"


def test_the_baseline_after_a_merge_has_the_branchs_tests(project, store):
    report = r"""{ echo '<all>'; sed 's/.*/<testcase classname="t" name="&"\/>/' list.txt; echo '</all>'; }"""
    test = {"run": f'{report} > "$PHASEGATE_JUNIT"', "read_only": True, "keep_tests": True}
    run = night("A", "B", store=store, jobs=2, states={"TEST": test})
    work(run, "A", {"list.txt": "one\ntwo\nfrom_a\n"})
    work(run, "B", {"list.txt": "one\ntwo\nfrom_b\n"})
    work(run, "B", {"list.txt": "one\nfrom_b\n"})
    assert "t::from_a ran before this task" in step_of(run, "B").feedback.blocking_issues[0]


def test_code_that_git_ignores_cannot_land(project, store):
    run = night("A", store=store, verify="test -e build/needed")
    work(run, "A", {"build/needed": "", "a": "a"})
    step = step_of(run, "A")
    assert (subjects(project), "clean checkout" in step.feedback.reason, text(step, "build/needed")) == ([], True, "")


def test_only_the_tree_counts_whatever_the_agent_does_with_git(project, store):
    run = night("A", "B", store=store)
    folder = step_of(run, "A").cwd
    git(folder, "switch", "-qc", "own-idea")
    for name in "ab":
        write(folder, {name: name})
        commit(folder)
    work(run, "A", {"c": "c"})
    work(run, "B", {})
    assert (run.state, subjects(project), files_on(project)) == ("COMPLETED", ["Do A"], ["a", "b", "c"])


def test_what_setup_and_copy_leave_is_there_to_use_and_does_not_land(project, store):
    write(project, {".env": "KEY=1"})
    setup = "cp .env installed && echo three >> list.txt"
    run = night("A", store=store, setup=setup, copy=[".env"], verify="test -s installed")
    assert text(step_of(run, "A"), "installed") == "KEY=1"
    work(run, "A", {"a": "a", ".gitignore": ""})
    assert (run.state, files_on(project)) == ("COMPLETED", [".gitignore", "a"])


def test_a_setup_that_fails_halts_that_task_before_its_agent_is_paid(project, store):
    run = night("A", "B", store=store, setup='case "$PWD" in */A) echo no network; exit 1;; esac')
    work(run, "B", {"b": "b"})
    assert (run.state, statuses(run)) == ("HALTED", "A:stopped B:done")
    assert ("no network" in child(run, "A").error.message, worktrees(project)) == (True, [])


def test_a_clone_that_was_deleted_is_made_again_with_its_work(project, store):
    run = night("A", store=store)
    folder = step_of(run, "A").cwd
    work(run, "A", {"half": "done"}, "MISSING")
    shutil.rmtree(folder)
    run.resume("Go on.")
    work(run, "A", {"rest": "done"})
    assert (run.state, files_on(project)) == ("COMPLETED", ["half", "rest"])


def test_a_cancelled_tasks_clone_is_kept_if_it_has_work_that_no_commit_can_hold(project, store, tmp_path):
    library = repository(tmp_path / "library", {"lib.txt": "lib"})
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "library")
    commit(project)
    run = night(*"ABC", store=store, jobs=3, setup="git -c protocol.file.allow=always submodule update --init")
    work(run, "A", {"library/lib.txt": "edited"})
    repository(Path(step_of(run, "B").cwd, "nested"), {"own": ""})
    work(run, "B", {})
    work(run, "C", {"c": ""})
    run.cancel("No.")
    assert (statuses(run), worktrees(project)) == ("A:skipped B:skipped C:done", ["A", "B"])
    assert "/tasks/A" in cli("status", "night/A").stdout


def test_nobody_but_the_engine_does_land(project, store):
    run = night("A", store=store, states={"TEST": {}, "DONE": {}})
    for _ in range(3):
        run.report(sample("SUCCESS"), step_id=step_of(run, "A").id)
    with pytest.raises(PersonRequired, match="Only the engine does LAND"):
        run.report(sample("SUCCESS"), by="Someone")
    with pytest.raises(InvalidArgument, match="Only the engine does LAND"):
        drive(run, {"LAND": lambda step: sample("SUCCESS")})


def test_files_that_change_after_the_gates_are_tested_again_before_they_land(project, store):
    run = night("A", store=store, states={"DONE": {"read_only": True}})
    work(run, "A", {"a": "a"})
    review = step_of(run, "A")
    run.report(sample("SUCCESS"))
    write(review.cwd, {"a": "edited afterwards"})
    assert (step_of(run, "A").state, subjects(project)) == ("DONE", [])
    assert [entry.rule for entry in child(run, "A").trail if entry.source == "LAND" and entry.rule] == ["stale-gate"]


def move_the_branch(project, files):
    git(project, "switch", "-q", "phasegate/night")
    write(project, files)
    commit(project)
    git(project, "switch", "-q", "main")


def test_a_moved_branch_halts_the_run_and_a_resume_adopts_it_once_it_is_green(project, store):
    run = night("A", store=store, verify="test ! -e broken")
    step_of(run, "A")
    move_the_branch(project, {"broken": ""})
    work(run, "A", {"a": "a"})
    assert (run.state, "and the engine left it at" in run.error.message) == ("HALTED", True)
    run.resume("I added a commit.")
    assert (commands(run).state, "cannot be adopted" in run.error.message) == ("HALTED", True)
    move_the_branch(project, {"broken": None, "mine": ""})
    run.resume("I mended it.")
    assert (commands(run).state, subjects(project)) == ("COMPLETED", ["Work", "Work", "Do A"])


def test_a_branch_that_is_checked_out_is_not_moved(project, store):
    run = night("A", store=store)
    step_of(run, "A")
    git(project, "switch", "-q", "phasegate/night")
    work(run, "A", {"a": "a"})
    assert (run.state, "is checked out" in run.error.message, subjects(project)) == ("HALTED", True, [])
    git(project, "switch", "-q", "main")
    run.resume("I have switched away.")
    assert (commands(run).state, subjects(project)) == ("COMPLETED", ["Do A"])


AROUND = {
    "INIT": {"run": "echo plan > plan", "on": {"SUCCESS": "OUTLINE"}},
    "OUTLINE": {"run": "echo outline > plan", "on": {"SUCCESS": "CONTROLLER", "FAILURE": "FAILED"}},
    "CONTROLLER": {"controller": {"finished": "NOTES"}},
    "NOTES": {"run": "cat plan a > notes", "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
}


def test_what_a_state_outside_the_tasks_changes_lands_as_its_own_commit(project, store):
    run = night("A", store=store, states=AROUND)
    work(run, "A", {"a": "a"})
    assert (run.state, worktrees(project)) == ("COMPLETED", [])
    assert [subject.partition(":")[0] for subject in subjects(project)] == ["INIT", "OUTLINE", "Do A", "NOTES"]
    assert git(project, "show", "phasegate/night:notes") == "outline\na"


def test_the_run_halts_if_such_a_change_cannot_land(project, store):
    run = night("A", store=store, states=AROUND, verify="test ! -e notes")
    work(run, "A", {"a": "a"})
    assert (run.state, worktrees(project), files_on(project)) == ("HALTED", ["run"], ["a", "plan"])
    assert "What NOTES changed cannot land" in run.error.message
