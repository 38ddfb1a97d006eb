"""A worker that judges a join knows the children, as a local driver does."""

import pytest
from files.projects import agent, moves, watching
from files.test_concerns_between_runs import ACCEPTS, FILES, WEAKER, builder
from temporal.harness import in_loop, working

from repositories import repository, write
from support import sample


@pytest.mark.parametrize("done", [{"manual": True}, {"parallel": {"a": {}}}])
@in_loop
async def test_a_childs_concern_reaches_its_parents_reviewer(server, here, done):
    folder, machine = repository(here / "project", FILES), watching(WORK=builder(), DONE=done)
    handlers = {"WORK.WORK": agent(folder, WEAKER)}
    if "parallel" in done:
        handlers["DONE.a"] = lambda _: sample("SUCCESS") | {"accepts": ACCEPTS}
    async with working(server, machine, handlers=handlers, cwd=folder) as runs:
        run = await runs.wait(await runs.start(machine, goal="Tidy."))
    found = [each for entry in run.trail if entry.findings for each in entry.findings.concerns]
    assert [concern.name for concern in found] == ["weaker-tests"]
    assert run.state == ("COMPLETED" if "parallel" in done else "DONE")


@in_loop
async def test_an_approval_in_a_child_machine_is_of_the_files_that_were_shown(server, here):
    sign = {"SIGN": {"manual": True, "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}}
    folder = repository(here / "project", FILES)
    machine = watching(DONE={"machine": {"states": sign}, "read_only": False})
    async with working(server, machine, handlers={"WORK": agent(folder, {"code": "new\n"})}, cwd=folder) as runs:
        run_id = await runs.start(machine)
        while (run := await runs.wait(run_id)).step:
            write(folder, {"code": "mine\n"})
            await runs.report(run_id, sample("SUCCESS"), by="the owner")
    assert (run.state, moves(run).count("TEST SUCCESS DONE")) == ("COMPLETED", 2)
