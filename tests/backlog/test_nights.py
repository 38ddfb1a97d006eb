"""One night after another, and the morning between them."""

import json
import shlex
import subprocess
import sys

import pytest

from phasegate.backlog.history import earlier_nights
from phasegate.tasks import boxes
from phasegate.tasks.file import read_tasks

from backlogs import subjects, worktrees
from repositories import commit, git, write
from support import CLI, cli, eventually, is_alive, pid_in, sample

TODO = "# Plan\n\n- [ ] T1 One\n- [ ] T2 Two\n- [ ] T3 Three (depends on T2)\n"


def start(project, name="night", *options, verify="true", **keys):
    """Run a night whose agent adds a line to a file named for its task, and to `calls` beside the project."""
    agent = f"id=${{PHASEGATE_RUN#*/}}; echo x >> $id; echo $id >> {project.parent}/calls"
    states = {state: {"run": "true"} for state in ("INIT", "TEST", "DONE")}
    states["WORK"] = {"agent": f"{agent}; echo '{json.dumps(sample('SUCCESS'))}'"}
    machine = {"extends": "standard", "backlog": {"verify": verify, **keys}, "states": states}
    write(project.parent, {"machine.json": json.dumps(machine), "calls": ""})
    return cli("run", "../machine.json", "--tasks-file", "TODO.md", "--id", name, *options)


def calls(project):
    return (project.parent / "calls").read_text().split()


def save(project, files):
    write(project, files)
    commit(project)


@pytest.fixture(autouse=True)
def _planned(project):
    git(project, "config", "user.name", "Tester")
    git(project, "config", "user.email", "tester@example.invalid")
    save(project, {"TODO.md": TODO})


def test_a_second_night_does_only_what_is_new_unless_it_is_told_to_do_all_again(project):
    assert start(project, "one").returncode == 0
    assert "phasegate/one already has T1, T2, T3, but is not merged" in cli("tasks", "TODO.md").stdout
    git(project, "merge", "-q", "phasegate/one")
    refused = start(project, "two")
    assert (refused.returncode > 0, calls(project), "--again" in refused.stderr) == (True, [], True)
    save(project, {"TODO.md": TODO.replace("- [ ] T1", "- [ ] T0 New (depends on T3)\n- [ ] T1")})
    cli("start", "../machine.json", "--tasks-file", "TODO.md", "--id", "waiting")
    assert "has no new task" in cli("add", "waiting", "--tasks-file", "TODO.md").stdout
    cli("cancel", "waiting", "--note", "Not tonight.")
    second = start(project, "two")
    assert (second.returncode, calls(project)) == (0, ["T0"])
    assert f"T3 landed as {git(project, 'rev-parse', 'phasegate/one')[:10]}" in second.stderr
    assert (start(project, "three", "--again").returncode, calls(project)) == (0, ["T1", "T2", "T3", "T0"])


def test_no_merge_is_advised_once_head_has_some_of_a_branchs_tasks(project):
    start(project)
    cli("branch", "night", "morning", "--onto", "main", "--without", "T2")
    git(project, "merge", "-q", "--squash", "morning")
    git(project, "commit", "-q", "--no-edit")
    for said in (cli("tasks", "TODO.md").stdout, cli("status", "night").stdout):
        assert "of the branch phasegate/night, but not T2, T3." in said
        assert "merge" not in said.lower().replace(str(project).lower(), "")
    git(project, "merge", "-q", "--no-edit", "phasegate/night")
    assert "HEAD has every task that landed" in cli("status", "night").stdout


def test_later_tasks_are_offered_without_one_that_was_passed_over_and_none_reads_as_lost(project):
    save(project, {"TODO.md": TODO + "- [ ] T4 Four (depends on T3)\n"})
    start(project)
    cli("branch", "night", "good", "--only", "T3")
    git(project, "merge", "-q", "good")
    save(project, {"T2": "changed since\n"})
    *_, advice, command = cli("status", "night").stdout.splitlines()
    assert ("adds T4 to it" in advice, "night-rest --onto HEAD --only T4" in command) == (True, True)
    assert "Already there: T2, T3\nLeft out: T1\n" in cli(*shlex.split(command)[1:]).stdout
    assert git(project, "log", "--format=%s", "HEAD..night-rest") == "T4 Four (depends on T3)"


def test_tasks_that_cannot_be_ticked_are_told_of_at_the_start(project):
    save(project, {"TODO.md": "- [ ] T1 One\n"})
    said = start(project, tick=True).stderr
    assert ("Found 1 open task in TODO.md.\n" in said, "will miss" in said) == (True, False)
    write(project, {"TODO.md": "- [ ] T1 One\n- [ ] T4 Four\n", "new.md": "- [ ] T5 Five\n"})
    said = cli("start", "../machine.json", "--tasks-file", "TODO.md", "--id", "two").stderr
    assert said.count("`tick` will miss 1 task that the branch has no committed copy of: TODO.md.") == 1
    assert "1 task that the branch has no committed copy of: new.md." in cli("add", "two", "--tasks-file=new.md").stderr


def test_a_reverted_task_whose_box_stayed_ticked_is_named_and_nothing_is_built_on_it(project):
    start(project)
    git(project, "merge", "-q", "phasegate/night")
    git(project, "revert", "--no-edit", "HEAD")
    save(project, {"TODO.md": TODO.replace("[ ]", "[x]") + "- [ ] T4 Four (depends on T3)\n"})
    refused = start(project, "two")
    assert (refused.returncode, calls(project), "but reverted in git: T3." in refused.stderr) == (5, [], True)
    save(project, {"TODO.md": TODO.replace("[ ]", "[x]") + "- [ ] T4 Four\n"})
    for said in (cli("tasks", "TODO.md").stdout, start(project, "two").stderr):
        assert "reverted in git:\n  T3  Three (depends on T2)\nTo have one done again, untick it." in said


def test_history_knows_squashes_reverts_and_boxes_that_were_opened_again(project):
    def landed():
        return sorted(earlier_nights(project, read_tasks(project / "TODO.md").tasks).landed)

    def revert(*what):
        git(project, "revert", "--no-edit", *what)
        return landed()

    start(project)
    base, every = git(project, "rev-parse", "HEAD"), ["T1", "T2", "T3"]
    git(project, "merge", "-q", "--squash", "phasegate/night")
    git(project, "commit", "-q", "--no-edit")
    assert (landed(), revert("HEAD"), revert("HEAD")) == (every, [], every)
    git(project, "reset", "-q", "--hard", base)
    git(project, "merge", "-q", "--no-ff", "--no-edit", "phasegate/night")
    assert (landed(), revert("-m", "1", "HEAD"), revert("HEAD")) == (every, [], every)
    assert revert("phasegate/night") == ["T1", "T2"]
    save(project, {"TODO.md": TODO.replace("[ ] T1", "[x] T1")})
    save(project, {"TODO.md": TODO})
    assert landed() == ["T2"]
    write(project, {"TODO.md": TODO.replace("Plan", "Another plan")})
    assert landed() == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeff- [ ] A\r\n  - [ ] a [ ]\r\n- [ ] A\r\n", "\ufeff- [x] A\r\n  - [x] a [ ]\r\n- [ ] A\r\n"),
        (
            "## Task 1: A\n\n- [ ] a\n\n## Task 2: B\n\n- [ ] a\n",
            "## Task 1: A\n\n- [x] a\n\n## Task 2: B\n\n- [ ] a\n",
        ),
        ("- [] A\n  ```\n  - [ ] code\n  ```\n", "- [x] A\n  ```\n  - [ ] code\n  ```\n"),
        ("- A\n- B\n", "- A\n- B\n"),
    ],
)
def test_a_tick_changes_the_tasks_own_boxes_and_no_other_byte(project, before, after):
    (project / "TODO.md").write_bytes(before.encode())
    origin = read_tasks(project / "TODO.md").tasks[0].origin
    assert (boxes.ticked(before, origin), boxes.unticked(after, origin, before)) == (after, before)
    assert boxes.ticked("- [ ] Other\n", origin) == "- [ ] Other\n"


def test_a_branch_takes_some_tasks_onto_a_moved_main_and_ticks_only_those(project):
    assert "has moved" not in start(project, "night", "--jobs", 2, tick=True, verify="test -e list.txt").stdout
    assert git(project, "show", "phasegate/night:TODO.md") == TODO.replace("[ ]", "[x]").strip()
    moved = TODO.replace("- [ ] T2", "- [ ] T9 New\n- [ ] T2")
    save(project, {"TODO.md": moved})
    assert "phasegate branch night night-rebased --onto main" in cli("status", "night").stdout
    refs = git(project, "for-each-ref")
    made = json.loads(cli("branch", "night", "some", "--onto", "main", "--only", "T3", "--json").stdout)
    assert ([each["task"] for each in made["commits"]], made["left_out"]) == (["T2", "T3"], ["T1"])
    assert git(project, "show", "some:TODO.md") == moved.replace("[ ] T2", "[x] T2").replace("[ ] T3", "[x] T3").strip()
    assert "Left out: T2, T3" in cli("branch", "night", "rest", "--onto", "main", "--without", "T2").stdout
    assert subjects(project, "rest") == ["T1 One"]
    git(project, "branch", "-D", "some", "rest")
    assert (git(project, "for-each-ref"), git(project, "status", "--porcelain"), worktrees(project)) == (refs, "", [])


def test_bad_input_a_conflict_and_a_red_command_each_make_no_branch(project):
    start(project, verify="! test -e T3 -a -e clash")
    save(project, {"clash": ""})
    save(project, {"T2": "mine\n"})
    refs = git(project, "for-each-ref")
    for arguments, cause in {
        "night main": "There is a branch main already",
        "night main/x": "There is a branch main already",
        "night a..b": "no branch named",
        "night phasegate/x": "kept for the runs",
        "night new --onto nowhere": "is no commit",
        "night new --onto=--all": "is no commit",
        "night new --only T7": "has no task 'T7'",
        "night new --only T3 --without T2": "--without names a task that it needs",
        "night new --only T1 --without T1": "--without names that same task",
        "night new --onto phasegate/night": "No commit of phasegate/night is left",
        "night/T1 new": "is a part of the backlog night",
    }.items():
        ended = cli("branch", *arguments.split())
        assert (ended.returncode not in (0, 10), cause in ended.stderr) == (True, True), ended
    for onto, cause in {"main": "Task T2 conflicts in T2", "main~": "Task T3 fails"}.items():
        ended = cli("branch", "night", "new", "--onto", onto)
        assert (ended.returncode, cause in ended.stderr) == (10, True), ended
    assert (git(project, "for-each-ref"), worktrees(project)) == (refs, [])


@pytest.mark.parametrize("tick", [False, True])
def test_a_reverted_task_is_not_there_and_a_branch_applies_it_again(project, tick):
    start(project, tick=tick)
    cli("branch", "night", "first", "--without", "T3")
    git(project, "merge", "-q", "first")
    git(project, "revert", "--no-edit", "HEAD")
    said = cli("status", "night").stdout
    assert "HEAD has 1 task of the branch phasegate/night, but not T2, T3.\nIt has reverted T2." in said
    assert "Already there: T1\n" in cli("branch", "night", "again", "--onto", "main").stdout
    assert subjects(project, "again") == ["T2 Two", "T3 Three (depends on T2)"]
    git(project, "revert", "--no-edit", "first~")
    for said in (cli("tasks", "TODO.md").stdout, cli("status", "night").stdout):
        assert "merge" not in said.lower().replace(str(project).lower(), "")
    assert cli("branch", "night", "one", "--onto", "main", "--only", "T1").returncode == 0
    git(project, "merge", "-q", "one")
    assert ((project / "T1").exists(), "It has reverted T2." in cli("status", "night").stdout) == (True, True)


def test_a_task_whose_id_is_a_number_is_named_by_its_text(project):
    save(project, {"TODO.md": "- [ ] One\n- [ ] Two\n"})
    start(project, tick=True)
    assert 'already has task 1 "One", task 2 "Two", but' in cli("tasks", "TODO.md").stdout
    assert 'Left out: task 2 "Two"' in cli("branch", "night", "morning", "--without", "2").stdout
    git(project, "merge", "-q", "morning")
    assert 'but not task 2 "Two".' in cli("status", "night").stdout
    assert 'but not task 1 "Two".' in start(project, "two").stderr


@pytest.mark.parametrize("key", ["verify", "setup"])
def test_a_base_that_fails_by_itself_is_blamed_and_no_task(project, key):
    start(project, **{key: "! test -e broken"})
    save(project, {"broken": ""})
    ended = cli("branch", "night", "new", "--onto", "main")
    assert (ended.returncode, "base is at fault: main fails by itself" in ended.stderr) == (10, True), ended
    assert ("--without" in ended.stderr, git(project, "branch", "--list", "new")) == (False, "")


def test_a_first_task_may_mend_a_red_base_and_is_named_if_it_is_left_out(project):
    assert start(project, verify="test -e T1").returncode == 0
    save(project, {"other": ""})
    assert cli("branch", "night", "all", "--onto", "main").returncode == 0
    said = cli("branch", "night", "new", "--onto", "main", "--only", "T2").stderr
    assert ("base is at fault" in said, "Task T1 mended the run's own red base" in said) == (True, True), said


def test_no_task_is_blamed_when_a_commit_that_has_passed_now_fails(project):
    down = project.parent / "down"
    start(project, verify=f"if test -e other -a -e T2; then touch {down}; fi; ! test -e {down}")
    save(project, {"other": ""})
    ended = cli("branch", "night", "new", "--onto", "main")
    assert (ended.returncode, "no task is at fault" in ended.stderr, "--without" in ended.stderr) == (10, True, False)


def test_a_branch_excuses_only_the_failures_that_its_new_base_has(project):
    report = """echo "<testsuite><testcase name='a'/><testcase name='b'><failure/></testcase>
    <testcase name='c'>$(test -e T3 -a -e clash && echo '<failure/>')</testcase>
    </testsuite>" > $PHASEGATE_JUNIT; exit 1"""
    save(project, {"suite.sh": report})
    assert start(project, verify="sh suite.sh", known_failures=True).returncode == 0
    save(project, {"clash": ""})
    ended = cli("branch", "night", "new", "--onto", "main")
    assert (ended.returncode, "T2 passes" in ended.stderr, "Task T3 fails" in ended.stderr) == (10, True, True), ended


@pytest.mark.parametrize("signal", ["kill", "terminate"])
def test_a_kill_during_branch_loses_nothing_and_the_same_command_then_works(project, signal):
    hang, pid = project.parent / "hang", project.parent / "pid"
    start(project, verify=f"if test -e {hang} -a -e T2; then echo $$ > {pid}; exec sleep 100; fi")
    save(project, {"other": ""})
    hang.touch()
    before = git(project, "for-each-ref"), cli("log", "night", "--json").stdout
    arguments = ("branch", "night", "new", "--onto", "main")
    with subprocess.Popen([*CLI, *arguments], stderr=subprocess.DEVNULL) as process:
        command = pid_in(pid)
        getattr(process, signal)()
    assert (git(project, "for-each-ref"), cli("log", "night", "--json").stdout) == before
    hang.unlink()
    assert cli(*arguments).returncode == 0
    assert (len(subjects(project, "new")), worktrees(project), git(project, "status", "--porcelain")) == (3, [], "")
    eventually(lambda: not is_alive(command))


DYING_AFTER_GIT = """
import os, runpy, signal, subprocess, sys

word, start = sys.argv.pop(1), subprocess.Popen.__init__

def started(process, arguments, *others, **options):
    start(process, arguments, *others, **options)
    if f" {word} " in f" {' '.join(map(str, arguments))} ":
        process.communicate()
        os.kill(os.getpid(), signal.SIGKILL)

subprocess.Popen.__init__ = started
runpy.run_module("phasegate", run_name="__main__")
"""
"""`phasegate`, killed as soon as a git command with this word in it has ended."""


def test_branch_killed_between_its_git_commands_is_whole_or_not_there(project):
    def killed_after(word):
        ended = subprocess.run([sys.executable, "-c", DYING_AFTER_GIT, word, *arguments], capture_output=True)
        assert ended.returncode == -9, (word, ended.stderr)

    start(project)
    save(project, {"other": ""})
    arguments, refs = ("branch", "night", "new", "--onto", "main"), git(project, "for-each-ref")
    for word in ("merge-tree", "commit-tree", "init"):
        killed_after(word)
        assert git(project, "for-each-ref") == refs
    killed_after("update-ref refs/heads/new")
    assert (len(subjects(project, "new")), worktrees(project), git(project, "status", "--porcelain")) == (3, [], "")
    git(project, "fsck", "--connectivity-only")
