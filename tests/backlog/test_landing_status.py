"""What a red result at LAND is put down to, and that a task is done exactly when its commit is on the branch."""

import pytest

from phasegate import RunStopped
from phasegate.backlog.branch import Branch, BranchError

from backlogs import child, commands, files_on, night, statuses, step_of, subjects, work
from repositories import commit, git, write
from support import cli, sample


def flaking(scratch):
    """A command whose test fails the first time that it runs on the task's work."""
    return f"""
    mark=; if test -e a && mkdir {scratch}/flaked; then mark='<failure message="too slow"/>'; fi
    echo "<all><testcase classname='t' name='test_clock[1]'>$mark</testcase></all>" > "$PHASEGATE_JUNIT"
    test -z "$mark"
    """


CLOCK = "def test_clock(n):\n    assert n\n"


@pytest.mark.parametrize(
    "files", [{}, {"t.py": f"{CLOCK}\n\ndef test_other():\n    pass\n"}], ids=["elsewhere", "beside"]
)
def test_a_flake_lands_with_no_agent_and_is_named(project, store, tmp_path, files):
    write(project, {"t.py": CLOCK})
    commit(project)
    run = night("A", store=store, verify=[["sh", "-c", flaking(tmp_path)]])
    work(run, "A", {"a": "a", **files})
    assert (run.state, subjects(project)) == ("COMPLETED", ["Do A"])
    assert "passed on the same commit: t::test_clock[1]" in cli("status", "night").stdout


@pytest.mark.parametrize("before", ["", CLOCK.replace("assert n", "pass")], ids=["added", "changed"])
def test_a_flaky_test_of_the_tasks_own_sends_it_back(project, store, tmp_path, before):
    write(project, {"t.py": before})
    commit(project)
    run = night("A", store=store, verify=[["sh", "-c", flaking(tmp_path)]])
    work(run, "A", {"a": "a", "t.py": CLOCK})
    assert (subjects(project), step_of(run, "A").feedback.blocking_issues) == ([], ("t::test_clock[1]: too slow",))


@pytest.mark.parametrize(("key", "earlier"), [("setup", ""), ("verify", ""), ("verify", "A")])
def test_an_outage_is_a_fault_that_calls_no_agent(project, store, tmp_path, key, earlier):
    run = night(*earlier, "B", store=store, **{key: f"test ! -e {tmp_path}/down"})
    for name in earlier:
        work(run, name, {"a": "a"})
    step = step_of(run, "B")
    write(step.cwd, {"b": "b"})
    (tmp_path / "down").touch()
    run.report(sample("SUCCESS"), step_id=step.id)
    task = child(commands(run), "B")
    assert (task.state, task.error.error_code) == ("HALTED", "retries-exhausted")
    assert ("not at fault" in task.error.message, [entry.target for entry in task.trail].count("WORK")) == (True, 1)
    (tmp_path / "down").unlink()
    run.resume("It is up again.")
    assert (commands(run).state, subjects(project)[-1]) == ("COMPLETED", "Do B")


def test_work_that_breaks_setup_is_sent_back(project, store):
    run = night("A", store=store, setup="test ! -e a")
    work(run, "A", {"a": "a"})
    assert (subjects(project), "`test ! -e a` exited 1" in step_of(run, "A").feedback.reason) == ([], True)


def test_a_commit_that_setup_rewrites_does_not_land(project, store):
    write(project, {"lock": "one\ntwo\n", "sync.sh": "cp list.txt lock"})
    commit(project)
    run = night("A", store=store, setup="sh sync.sh", verify="cmp list.txt lock")
    work(run, "A", {"list.txt": "three\n"})
    assert (subjects(project), step_of(run, "A").feedback.blocking_issues) == ([], ("`setup` changes lock.",))
    work(run, "A", {"lock": "three\n"})
    assert (run.state, files_on(project)) == ("COMPLETED", ["list.txt", "lock"])


def test_a_file_that_is_saved_during_verify_goes_through_the_gates_before_anything_lands(project, store, tmp_path):
    verify = f"if test -e a && mkdir {tmp_path}/once; then echo fixed > $(cat {tmp_path}/where)/a; fi"
    run = night("A", store=store, verify=[["sh", "-c", verify]], states={"DONE": {"read_only": True}})
    (tmp_path / "where").write_text(str(step_of(run, "A").cwd))
    work(run, "A", {"a": "a"})
    work(run, "A", {})
    assert (step_of(run, "A").state, subjects(project)) == ("DONE", [])
    work(run, "A", {})
    assert (run.state, git(project, "show", "phasegate/night:a")) == ("COMPLETED", "fixed")


def test_a_file_that_is_saved_after_the_move_does_not_overrule_land(project, store, monkeypatch):
    run = night("A", store=store, states={"DONE": {"run": "true", "read_only": True}})
    folder, move = step_of(run, "A").cwd, Branch.move
    monkeypatch.setattr(Branch, "move", lambda *given: (move(*given), write(folder, {"a": "late"})))
    work(run, "A", {"a": "a"})
    assert (statuses(run), subjects(project)) == ("A:done", ["Do A"])


class Crash(BaseException):
    pass


@pytest.fixture(params=["_update", "_record_landed", "move"])
def cut_off(request, project, store, monkeypatch):
    """A run whose driver died as it moved the branch for A: just before, just after, or with the receipt written."""
    run, real = night("A", "B A", store=store), getattr(Branch, request.param)
    step_of(run, "A")

    def crash(*given):
        if request.param == "move":
            real(*given)
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(Branch, request.param, crash)
        with pytest.raises(Crash):
            work(run, "A", {"a": "a"})
    return run


def test_a_cancel_that_comes_too_late_says_that_the_task_has_landed(project, cut_off):
    for _ in range(2):
        with pytest.raises(RunStopped, match="night/A has landed on phasegate/night"):
            child(cut_off, "A").cancel("No.")
    assert (statuses(cut_off).split()[0], subjects(project)) == ("A:done", ["Do A"])


def test_a_cancelled_backlog_shows_what_landed_at_the_last_moment_as_done(project, cut_off):
    cut_off.cancel("Enough.")
    assert (statuses(cut_off), subjects(project)) == ("A:done B:pending", ["Do A"])


def test_a_skip_that_comes_too_late_says_that_the_task_has_landed(project, store, monkeypatch):
    def fail(*_):
        raise BranchError("The disk is full.")

    run = night("A", store=store)
    with monkeypatch.context() as patch:
        patch.setattr(Branch, "_record_landed", fail)
        work(run, "A", {"a": "a"})
    assert statuses(run) == "A:stopped"
    with pytest.raises(RunStopped, match="has landed"):
        run.resume("Leave it.", skip=True)
    assert (statuses(run), subjects(project)) == ("A:done", ["Do A"])


def test_the_message_tells_of_the_whole_task_and_not_only_its_last_repair(project, store):
    run = night("A", store=store, states={"TEST": {"run": "test -e b", "read_only": True}})
    work(run, "A", {"a": "a"}, summary="Wrote the parser.")
    work(run, "A", {"b": "b"}, summary="Mended a typo.")
    message = git(project, "log", "-1", "--format=%B", "phasegate/night")
    assert (
        message.partition("\nPhasegate-Task: ")[0]
        == "Do A\n\nWrote the parser.\n\nThen: Mended a typo.\n\nPhasegate-Run: night"
    )
