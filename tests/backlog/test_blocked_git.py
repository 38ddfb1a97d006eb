"""A git that waits on a filter, as it does on Git LFS with no network, ends when its run is told to."""

import asyncio
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from phasegate import Run, adrive
from phasegate.backlog import lifecycle

from backlogs import files_on, night, step_of, worktrees
from repositories import commit, git, write
from support import CLI, cli, is_alive, pid_in, sample, standard

PLACES = {
    "checkout": ("smudge", "*/tasks/*"),
    "judging": ("clean", "*/tasks/*"),
    "landing": ("smudge", "*/landing*"),
}
"""The filter that blocks, and in which worktrees."""


def block(project, kind, where):
    """Git starts a process that does not end, as it reads or writes a `.bin` file there. Gives the file with its id."""
    pid = project.parent / "pid"
    write(project, {".gitattributes": "*.bin filter=slow\n", "old.bin": "old"})
    commit(project)
    hang = f"sleep 60 & echo $! > {pid}; wait"
    only = "[ %f = new.bin ] || exec cat; " if kind == "clean" else ""
    git(project, "config", f"filter.slow.{kind}", f"{only}case $PWD in {where}) {hang};; esac; cat")
    return pid


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("how", ["TERM", "cancel"])
def test_the_driver_ends_with_git_and_its_filter(project, store, place, how):
    pid_file = block(project, *PLACES[place])
    night("a", store=store, jobs=2, states={"WORK": {"run": "echo new > new.bin"}})
    with subprocess.Popen([*CLI, "resume", "night"]) as driver:
        try:
            pid = pid_in(pid_file)
            git(project, "config", "--remove-section", "filter.slow")
            driver.terminate() if how == "TERM" else cli("cancel", "night", "--note", "No.")
            driver.wait(15)
        finally:
            driver.kill()
    assert (is_alive(pid), list(project.glob(".git/**/*.lock")), git(project, "status", "-s")) == (False, [], "")
    if how == "TERM":
        assert (cli("resume", "night").returncode, files_on(project)) == (0, ["new.bin"])
    assert worktrees(project) == []


def test_an_abandoned_adrive_ends_git(project):
    pid_file = block(project, "clean", "*")
    run = Run.start(standard(INIT={"run": "true"}, WORK={"run": "echo new > new.bin", "must_change": True}))

    async def abandon():
        driving = asyncio.create_task(
            adrive(run, {"TEST": lambda _: sample("SUCCESS"), "DONE": lambda _: sample("SUCCESS")})
        )
        pid = await asyncio.to_thread(pid_in, pid_file)
        driving.cancel()
        with suppress(asyncio.CancelledError):
            await driving
        return is_alive(pid)

    assert (asyncio.run(abandon()), run.state) == (False, "WORK")


def test_a_cancel_leaves_a_worktree_whose_work_git_cannot_read(project, store, monkeypatch):
    monkeypatch.setattr(lifecycle, "_PATIENCE", 0.5)
    pid_file = block(project, "clean", "*/tasks/*")
    run = night("a", store=store)
    write(cwd := Path(step_of(run, "a").cwd), {"new.bin": "new"})
    run.cancel("No.")
    assert (run.state, is_alive(pid_in(pid_file)), (cwd / "new.bin").read_text()) == ("CANCELLED", False, "new")
