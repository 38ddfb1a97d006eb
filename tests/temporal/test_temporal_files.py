"""The files are judged on Temporal too. The workers look at them, and the client needs no repository."""

import pytest
from files.projects import EVERY_KEY, STORY, agent, approve, moves, plain_project, watching
from temporal.harness import in_loop, working

from repositories import write
from support import sample


@pytest.mark.parametrize("by_handlers", [True, False])
@in_loop
async def test_each_key_objects(server, here, by_handlers):
    folder, machine, edits = plain_project(here / "project"), watching(**EVERY_KEY), [edit for edit, _ in STORY]
    write(folder, {"tests": "one\ntwo\n"})
    handlers = dict.fromkeys(("WORK", "DONE"), agent(folder, *edits)) if by_handlers else None
    async with working(server, machine, handlers=handlers, cwd=folder) as runs:
        run_id = await runs.start(machine)
        while (run := await runs.wait(run_id)).step:
            write(folder, edits.pop(0))
            await runs.report(run_id, sample("SUCCESS"))
    assert moves(run)[1:] == [move for _, following in STORY for move in following]


@in_loop
async def test_children_inherit_protect_and_a_resume_can_lift_it(server, here):
    folder = plain_project(here / "project")
    machine = watching(protect=["test_*"], WORK={"parallel": {"a": {}, "b": {"run": "true"}}, "jobs": 1})
    handlers = {"WORK.a": agent(folder, *[{"test_old": ""}] * 4), "DONE": approve}
    async with working(server, machine, handlers=handlers, cwd=folder) as runs:
        run_id = await runs.start(machine)
        assert "path-violation" in (await runs.wait(run_id)).error.message
        await runs.resume(run_id, "The test is wrong.", unprotect=True)
        assert (await runs.wait(run_id)).state == "COMPLETED"


@in_loop
async def test_a_worker_outside_a_repository_halts_the_run(server):
    async with working(server, watching()) as runs:
        run = await runs.wait(await runs.start(watching()))
    assert (run.state, run.exit_code, "git finds no repository" in run.error.message) == ("HALTED", 30, True)


@pytest.mark.parametrize("done", [{"manual": True}, {"parallel": {"owner": {"manual": True}}}])
@in_loop
async def test_files_that_were_edited_before_an_approval_go_through_the_gates_again(server, here, done):
    folder, machine = plain_project(here / "project"), watching(DONE=done | {"read_only": False})
    async with working(server, machine, handlers={"WORK": agent(folder, {"code": "new\n"})}, cwd=folder) as runs:
        run_id, refused = await runs.start(machine), []
        while (run := await runs.wait(run_id)).step:
            write(folder, {"code": "mine\n"})
            refused.append((await runs.report(run_id, sample("SUCCESS"), by="the owner")).overruled)
    assert (run.state, refused) == ("COMPLETED", [True, False])
    assert moves(run).count("TEST SUCCESS DONE") == 2
