"""Adding tasks to a backlog that is under way, skipping one that waits, and starting one again."""

import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from phasegate import InvalidArgument, Run, RunStopped
from phasegate.contract.tasks import TaskSpec
from phasegate.tree.task_acts import lacking

from backlogs import child, commands, files_on, night, statuses, step_of, subjects, task, work, worktrees
from repositories import git, write
from support import CLI, cli, eventually, sample, standard

REPORT = f"echo '{json.dumps(sample('SUCCESS'))}'"
LACKS = f"echo '{json.dumps(sample('MISSING'))}'"
DYING = """
import os, runpy, signal, sys
from phasegate.runtime.live import LiveTree

commit, left = LiveTree.commit, int(sys.argv.pop(1))

def count():
    global left
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
    left -= 1

def counted(*arguments, **options):
    count()
    change = commit(*arguments, **options)
    count()
    return change

LiveTree.commit = counted
runpy.run_module("phasegate", run_name="__main__")
"""
"""`phasegate`, killed at a moment: 0 is just before its first commit, 1 just after it, 2 just before the next."""


def killed(moment, *arguments):
    ended = subprocess.run([sys.executable, "-c", DYING, str(moment), *arguments], capture_output=True, text=True)
    assert ended.returncode == -signal.SIGKILL, ended.stderr


def machine(agent="", **keys):
    """Write a machine beside the project, whose agent makes a file that is named after its task."""
    states = {name: {"run": "true", "read_only": True} for name in ("INIT", "TEST", "DONE")}
    states["WORK"] = {"agent": f'{agent}\ntouch "$PHASEGATE_TASK"; {REPORT}'}
    data = {"extends": "standard", "backlog": {"verify": "true", "keep_going": True, **keys}, "states": states}
    (path := Path.cwd().parent / "machine.json").write_text(json.dumps(data))
    return path


def reopened(store):
    return Run.open(store, "night")


def test_run_stays_the_driver_of_a_night_that_is_steered_from_its_first_verify(project, store):
    def held(name):
        return f"touch {project.parent}/{name}; until [ -e {project.parent}/{name}-go ]; do sleep 0.05; done"

    path = machine(held("work"), verify=held("verify"), jobs=1)
    write(project.parent, {"todo.md": "- [ ] T1 One\n- [ ] T2 Two\n- [ ] T3 Three\n"})
    with subprocess.Popen([*CLI, "run", path, "--id", "night", "--tasks-file", "../todo.md"]) as driver:
        try:
            eventually((project.parent / "verify").exists)
            assert cli("resume", "night/T3", "--skip", "--note", "x").returncode == 0
            assert cli("add", "night", "--task", "Four").returncode == 0
            assert "--tasks-file" in cli("add", "night", "--task", "X9 Foo (depends on T77)").stderr
            write(project.parent, {"verify-go": ""})
            eventually((project.parent / "work").exists)
            assert "Task T1 has not stopped" in cli("resume", "night/T1", "--fresh", "--note", "x").stderr
            assert "Task T2 has not started" in cli("resume", "night/T2", "--fresh", "--note", "x").stderr
        finally:
            write(project.parent, {"verify-go": "", "work-go": ""})
    assert (driver.returncode, statuses(reopened(store))) == (0, "T1:done T2:done T3:skipped 4:done")


def test_added_tasks_may_need_the_runs_own_and_may_go_first(project, store):
    run = night("a", "3", store=store)
    run.add([task("c", "a")])  # Before the run has come to its tasks.
    step_of(run, "a")
    reopened(store).add(["Urgent"], first=True)
    for name in ("a", "4", "3", "c"):
        work(run, name, {name: name})
    assert (run.state, statuses(reopened(store))) == ("COMPLETED", "a:done 3:done c:done 4:done")
    assert subjects(project) == ["Do a", "Urgent", "Do 3", "Do c"]
    added = [(entry.author, entry.added, entry.first) for entry in reopened(store).trail if entry.kind == "add"]
    assert added == [("person", (TaskSpec("Do c", "c", ("a",)),), False), ("person", (TaskSpec("Urgent", "4"),), True)]


def test_a_bad_change_is_refused_and_changes_nothing(project, store):
    run = commands(night("a", "b", store=store))
    assert cli("resume", "night/b", "--skip", "--note", "No.").returncode == 0
    before = (run := reopened(store)).trail
    for tasks, why in [
        ([task("c", "x")], "needs 'x', which is no task's id"),
        ([task("c", "d"), task("d", "c")], "There is a cycle"),
        (["Fine", task("a")], "both have the id 'a'"),
        ([task("c", "b")], "which is skipped"),
        ([], "no task to add"),
        ("text", "must be a list"),
    ]:
        with pytest.raises(InvalidArgument, match=why):
            run.add(tasks)
    with pytest.raises(InvalidArgument, match="no backlog of its own"):
        child(run, "a").add(["More"])
    assert "has no task 'x'" in cli("resume", "night/x", "--skip", "--note", "No.").stderr
    assert "already skipped" in cli("resume", "night/b", "--skip", "--note", "No.").stderr
    for act in (["add", "night", "--task", "c"], ["resume", "night/b", "--skip", "--note", "No."]):
        assert "Only a person" in cli(*act, env={"PHASEGATE_ROOT": "night"}).stderr
    assert reopened(store).trail == before
    work(stale := reopened(store), "a", {"a": "a"})
    with pytest.raises(RunStopped, match="COMPLETED"):
        run.add(["Too late"])
    assert reopened(store).trail == stale.trail


def test_a_task_that_is_added_to_a_night_that_a_task_has_stopped_starts(project, store):
    work(run := night("a", store=store), "a", {}, "MISSING")
    assert run.state == "HALTED"
    run.add([task("b")])
    work(run, "b", {"b": "b"})
    assert (run.state, statuses(run)) == ("HALTED", "a:stopped b:done")


def test_of_a_file_only_what_the_run_lacks_is_taken_though_the_numbers_have_moved():
    own = [TaskSpec("a", "1"), TaskSpec("b", "2"), TaskSpec("t", "T1")]
    listed = [TaskSpec("new", "1", ("3",)), TaskSpec("a", "2"), TaskSpec("b", "3"), TaskSpec("a", "4", ("1",))]
    assert lacking(own, listed) == [TaskSpec("new", "5", ("2",)), TaskSpec("a", "4", ("5",))]
    with pytest.raises(InvalidArgument, match="'T1', with another text"):
        lacking(own, [TaskSpec("edited", "T1")])


def test_add_takes_a_files_new_tasks_once(project, store):
    write(project.parent, {"TODO.md": "- [ ] T1 Pay\n"})
    cli("start", machine(), "--tasks-file", "../TODO.md", "--id", "night")
    write(project.parent, {"TODO.md": "- [ ] T1 Pay\n- [ ] T2 Refund (depends on T1)\n"})
    assert "Added 1 task" in cli("add", "night", "--tasks-file", "../TODO.md").stdout
    assert "has no new task" in cli("add", "night", "--tasks-file", "../TODO.md").stdout
    write(project.parent, {"more.json": json.dumps([task("T3", "T2")])})
    assert "Added 1 task" in cli("add", "night", "--tasks-file", "../more.json").stdout
    assert [(each.id, each.needs) for each in reopened(store).tasks] == [("T1", ()), ("T2", ("T1",)), ("T3", ("T2",))]


def test_add_leaves_out_what_an_earlier_night_has_landed(project, store):
    write(project, {"TODO.md": "- [ ] a\n"})
    cli("run", machine(), "--tasks-file=TODO.md", "--id=earlier")
    git(project, "merge", "-q", "phasegate/earlier")
    cli("start", machine(), "--task=b", "--id=night")
    write(project, {"TODO.md": "- [ ] a\n- [ ] c\n"})
    assert "landed as" in cli("add", "night", "--tasks-file=TODO.md").stderr
    assert [each.text for each in reopened(store).tasks] == ["b", "c"]


def test_any_skip_names_the_tasks_that_go_with_it(project, store):
    night("a", "b a", "c", "d c", "e d", "f", store=store)
    assert "c, d, e." in cli("resume", "night/c", "--skip", "--note", "Not now.").stderr  # The run is still in INIT.
    work(run := reopened(store), "a", {}, "MISSING")
    assert "a, b." in cli("resume", "night/a", "--skip", "--note", "Nor this.").stderr
    work(run := reopened(store), "f", {"f": "f"})
    assert (run.state, statuses(run)) == ("COMPLETED", "a:skipped b:skipped c:skipped d:skipped e:skipped f:done")
    assert [(e.author, e.task, e.note) for e in run.trail if e.kind == "drop"] == [("person", 3, "Not now.")]


def test_a_fresh_task_starts_from_the_tip_with_the_note_and_its_files_are_kept(project, store):
    work(run := night("a", "b", store=store), "a", {"good": "1"})
    run.add([task("c")])
    write(step_of(run, "b").cwd, {"bad": "1"})
    run.report(sample("SUCCESS"))
    run.report(sample("MISSING"), by="A person")  # It stops in TEST.
    work(run, "c", {"later": "1"})
    with pytest.raises(InvalidArgument, match="Choose one"):
        child(run, "b").resume("Again.", fresh=True, skip=True)
    run.resume("Another way.", fresh=True)
    step = step_of(run, "b")
    assert (step.state, step.note, step.last.code, list(step.outcomes)) == ("WORK", "Another way.", "SUCCESS", ["INIT"])
    assert [Path(step.cwd, name).exists() for name in ("bad", "later")] == [False, True]
    work(run, "b", {"better": "1"})
    assert (run.state, files_on(project)) == ("COMPLETED", ["better", "good", "later"])
    assert git(project, "show", "refs/phasegate/night/tasks/b:bad") == "1"


def test_only_a_backlogs_task_can_start_fresh():
    run = Run.start(standard(), tasks=["a"])
    while not run.error:
        run.report(sample("MISSING"))
    with pytest.raises(InvalidArgument, match="Only a backlog's task"):
        run.resume("Again.", fresh=True)


def test_a_driver_takes_up_what_other_processes_add_and_skip_and_no_add_is_lost_at_the_end(project, store):
    gate = project.parent / "go"
    start = ["run", machine(f"until test -e {gate}; do sleep 0.02; done"), "--task=a", "--task=b", "--id=night"]
    with subprocess.Popen([*CLI, *start], stdout=subprocess.DEVNULL) as driver:
        try:
            eventually(lambda: store.runs() and reopened(store).children)
            assert cli("add", "night", "--task", "c").returncode == 0
            assert cli("resume", "night/2", "--skip", "--note", "No.").returncode == 0
        finally:
            gate.touch()
        run, done = reopened(store), ["a", "c"]
        for name in "defg":  # Each is added as the last task lands, until one comes too late.
            eventually(lambda: [task.state for task in reopened(store).children].count("COMPLETED") == len(done))
            try:
                run.add([name])
            except RunStopped:
                break
            done.append(name)
    assert (driver.returncode, reopened(store).state, subjects(project)) == (0, "COMPLETED", done)


def test_a_killed_add_or_skip_is_whole_or_not_there(project, store):
    cli("start", machine(), "--task=a", "--task=b", "--id=night")
    for moment, added, skipped in [(0, "", "pending"), (1, " 3:pending 4:pending", "skipped")]:
        killed(moment, "add", "night", "--task=c", "--task=d")
        killed(moment, "resume", "night/2", "--skip", "--note=No.")
        assert statuses(reopened(store)) == f"1:active 2:{skipped}{added}"
    assert (cli("resume", "night").returncode, subjects(project)) == (0, ["a", "c", "d"])


def test_kills_during_a_fresh_start_lose_no_file(project, store):
    agent = f"grep -q 'Another way' || {{ echo 1 > bad; {LACKS}; exit; }}"
    cli("run", machine(agent), "--task=a", "--id=night")
    for moment in (0, 2):
        killed(moment, "resume", "night/1", "--fresh", "--note=Another way.")
    for _ in range(2):  # Each does one job whole, and is killed with the next one done but not recorded.
        killed(2, "resume", "night")
    assert (cli("resume", "night").returncode, files_on(project), worktrees(project)) == (0, ["a"], [])
    assert git(project, "for-each-ref", "--format=%(refname)", "refs/phasegate") == "refs/phasegate/night/tasks/1"
    assert git(project, "show", "refs/phasegate/night/tasks/1:bad") == "1"


def test_a_night_whose_tasks_were_all_skipped_advises_no_resume(project, store):
    work(night("a", store=store), "a", {}, "MISSING")
    said = cli("resume", "night/a", "--skip", "--note", "No.").stdout
    assert ("Start a new run" in said, "resume night" in said, "resume this one" in said) == (True, False, False)


def test_a_stop_after_the_machine_file_was_edited_gives_the_command_that_takes_up_the_edit(project, store):
    assert "--machine" not in cli("run", machine(setup="ture"), "--task=a", "--id=night", "--jobs=2").stdout
    machine(setup="ture")
    assert "--machine" not in cli("status", "night").stdout
    machine(setup="true")
    [advised] = [line for line in cli("resume", "night", "--note=Mended.").stdout.splitlines() if "--machine" in line]
    assert (cli(*shlex.split(advised)[1:]).returncode, subjects(project)) == (0, ["a"])


def test_a_bare_text_that_names_a_need_is_refused_wherever_a_backlog_takes_tasks(project, store):
    text = "X (depends on T1)"
    refused = cli("run", machine(), "--task=a", "--task", text)
    assert (refused.returncode, "would not wait for T1" in refused.stderr, list(store.runs())) == (5, True, [])
    run = night("T1", store=store)
    for give in (run.add, lambda tasks: Run.start(run.machine, tasks=iter(tasks), store=store)):
        with pytest.raises(InvalidArgument, match="would not wait for T1"):
            give([text])
    run.add([{"text": text, "needs": ["T1"]}])
    assert [each.needs for each in run.tasks] == [(), ("T1",)]
    assert "A need in a --task is not read" in cli("start", "standard", "--task", text).stderr


def test_python_skips_a_waiting_task_with_those_that_need_it(project, store):
    run = night("a", store=store)
    run.add([task("b", "a"), task("c", "b")])
    run.skip("b", "Not tonight.")
    assert statuses(reopened(store)) == "a:pending b:skipped c:skipped"
    with pytest.raises(InvalidArgument, match="already skipped"):
        run.skip("c", "Again.")


def test_add_names_the_fields_that_it_does_not_read_and_the_text_of_a_task_that_it_refuses(project):
    write(project, {"t.yaml": "- {text: One}\n- {text: Two}\n"})
    cli("start", machine(), "--id", "night", "--tasks-file", "t.yaml")
    assert 'left out: task 2 "Two".' in cli("cancel", "night/2", "--note", "No.").stderr
    write(project, {"t.yaml": "- {text: One}\n- {text: Two}\n- {text: Three, needs: [2], due: today}\n"})
    said = cli("add", "night", "--tasks-file", "t.yaml").stderr
    assert "Not read: due\n" in said
    assert "The new task 'Three' needs task 2, 'Two', which is skipped" in said


def test_a_task_that_never_started_is_said_to_be_waiting_or_skipped_with_a_way_on(project):
    cli("start", machine(), "--id", "night", "--task", "One", "--task", "Two")
    assert 'Task 2 "Two" has not started' in cli("resume", "night/2", "--note", "x").stderr
    assert "There is no run 'night/9'" in cli("resume", "night/9", "--note", "x").stderr
    assert "Only a person" in cli("cancel", "night/2", "--note", "x", env={"PHASEGATE_ROOT": "night"}).stderr
    cli("cancel", "night/2", "--note", "No.")
    for command in ("resume night/2 --note x", "resume last/2 --fresh --note x", "status night/2", "note night/2 x"):
        said = cli(*command.split()).stderr
        assert 'Task 2 "Two" was skipped before it started' in said
        assert 'add it again: phasegate add night --task "..."' in said
    assert cli("add", "night", "--task", "Two").returncode == cli("resume", "night").returncode == 0
    assert subjects(project) == ["One", "Two"]
    assert "give it to a new run" in cli("resume", "night/2", "--note", "x").stderr


def test_add_names_the_waiting_tasks_that_their_file_has_lost_with_commands_that_skip_them(project, store):
    write(project, {"TODO.md": "- [ ] One\n- [ ] Two\n- [ ] Three\n- [ ] Four\n", "other.md": "- [ ] Other\n"})
    cli("start", machine(), "--id", "night", "--tasks-file", "TODO.md")
    reopened(store).add([task("after", "3")])
    assert "To skip" not in cli("add", "night", "--tasks-file", "other.md").stderr
    write(project, {"TODO.md": "- [ ] One\n- [ ] Second\n- [x] Three\n- [ ] Four\n"})
    said = cli("add", "night", "--tasks-file", "TODO.md").stderr
    assert "still do 2 waiting tasks that TODO.md does not have open:\n  2  Two\n" in said
    assert "  3  Three\n    To skip it, and with it after: " in said
    for line in said.splitlines():
        if "To skip" in line:
            assert cli(*shlex.split(line.partition(": phasegate ")[2])).returncode == 0
    assert "To skip" not in cli("add", "night", "--tasks-file", "TODO.md").stderr
    assert (cli("resume", "night").returncode, subjects(project)) == (0, ["One", "Four", "Other", "Second"])
