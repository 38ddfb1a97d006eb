"""The rules hold on Temporal as they do locally."""

import asyncio
import sys

import pytest
from temporal.harness import in_loop, new_id, working

import phasegate
from phasegate.adapters import temporal

from scenarios import GOAL, SCENARIOS
from support import error, sample, single, standard

STATES = ("INIT", "WORK", "TEST", "DONE")
SUCCESS = sample("SUCCESS")


def kinds(run, kind):
    return [entry for entry in run.trail if entry.kind == kind]


@pytest.mark.parametrize(
    ("scenario", "by_handlers"),
    [pytest.param(scenario, True, id=scenario.name) for scenario in SCENARIOS]
    + [pytest.param(s, False, id=f"{s.name}-by-reports") for s in SCENARIOS if s.name in ("rejection", "overruled")],
)
@in_loop
async def test_a_shared_scenario_gives_the_same_decisions(server, here, scenario, by_handlers):
    scenario.prepare(here)
    machine, replies = phasegate.load_machine(scenario.machine), list(scenario.replies)
    options = {"handlers": lambda step: replies.pop(0), "replace": STATES} if by_handlers else {}
    async with working(server, machine, **options) as runs:
        run_id, note = await runs.start(machine, goal=GOAL, tasks=scenario.tasks), scenario.note
        while (run := await runs.wait(run_id)).step or note:
            if run.step:
                await runs.report(run_id, replies.pop(0), step_id=run.step.id)
            else:
                note = await runs.resume(run_id, note)
    scenario.assert_played(run.trail)
    assert (run.state, run.exit_code, replies) == (scenario.state, scenario.exit_code, [])


@pytest.mark.parametrize(
    ("raised", "calls", "exit_code"),
    [(ConnectionError("down"), 4, 32), (phasegate.PermanentError("no key"), 1, 7), (SystemExit(1), 4, 23)],
)
@in_loop
async def test_the_machines_retries_are_the_only_ones(server, raised, calls, exit_code):
    machine, attempts = phasegate.load_machine(single()), []

    def work(step):
        attempts.append(step.attempt)
        raise raised

    async with working(server, machine, handlers={"WORK": work}) as runs:
        run = await runs.wait(await runs.start(machine))
    assert (run.state, run.exit_code, attempts) == ("HALTED", exit_code, list(range(1, calls + 1)))


@in_loop
async def test_a_wait_is_a_timer_that_a_cancel_cuts_short(server):
    machine = phasegate.load_machine(single() | {"retry": {"waits": [1, 3600]}})
    async with working(server, machine, handlers={"WORK": lambda step: "no report"}) as runs:
        run_id = await runs.start(machine)
        while len(kinds(await runs.open(run_id), "rejection")) < 2:
            await asyncio.sleep(0.1)
        await runs.cancel(run_id, "Too long.")
        run = await runs.wait(run_id)
    assert [entry.kind for entry in run.trail] == ["start", *["attempt", "rejection"] * 2, "cancel"]
    assert run.trail[3].at - run.trail[2].at >= 0.99


@in_loop
async def test_an_open_p2_withholds_a_run_command(server, here):
    machine = standard(DONE={"run": "touch deployed"})
    handlers = {"INIT": lambda step: SUCCESS, "WORK": lambda step: SUCCESS}
    handlers["TEST"] = lambda step: SUCCESS if step.feedback else sample("SUCCESS", errors=[error()])
    async with working(server, machine, handlers=handlers) as runs:
        run = await runs.wait(await runs.start(machine, goal=GOAL))
    assert (run.state, sum(entry.withheld for entry in run.trail)) == ("ESCALATED", 3)
    assert not (here / "deployed").exists()


@in_loop
async def test_a_step_is_handed_what_a_local_one_is(server):
    machine, prompts = standard(), []
    failures = {"TEST": [sample("FAILURE", reason="From TEST")], "DONE": [sample("FAILURE", reason="From DONE")]}

    def work(step):
        prompts.append(step.prompt)
        if step.state == "INIT":
            return sample("SUCCESS", tasks=["Écrire", "Lire"], data={"z": 1, "a": 2})
        # DONE fails before TEST does, which is not the order of their names.
        return failures[step.state][0] if len(prompts) in (4, 6) else SUCCESS

    arguments, handlers = {"goal": GOAL, "inputs": {"z": [1], "a": None}, "id": new_id()}, dict.fromkeys(STATES, work)
    phasegate.drive(phasegate.Run.start(machine, **arguments), handlers)
    local, seen = prompts[:], []
    prompts.clear()
    async with working(server, machine, handlers=handlers) as runs:
        run = await runs.wait(await runs.start(machine, **arguments), listeners=[seen.append])
    assert prompts == local
    assert [(task.text, task.status) for task in run.tasks] == [("Écrire", "done"), ("Lire", "done")]
    assert seen == run.trail


@in_loop
async def test_a_coroutine_handler_times_out_with_its_checkpoint(server):
    machine = phasegate.load_machine(single(timeout=0.2))

    async def work(step):
        if step.checkpoint:
            return sample("SUCCESS", summary=step.checkpoint)
        step.save_checkpoint("row 40")
        return await asyncio.Event().wait()

    async with working(server, machine, handlers={"WORK": work}) as runs:
        timed_out, done = kinds(await runs.wait(await runs.start(machine)), "transition")
    assert (timed_out.code, timed_out.outcome.checkpoint, done.outcome.summary) == ("TIMEOUT", "row 40", "row 40")


@in_loop
async def test_a_worker_that_leaves_hands_on_the_saved_checkpoint(server):
    machine, saved = phasegate.load_machine(single()), asyncio.Event()

    async def leaves(step):
        step.save_checkpoint("row 40")
        saved.set()
        await asyncio.Event().wait()

    def takes_over(step):
        return sample("SUCCESS", summary=f"{step.attempt} {step.interrupted} {step.checkpoint}")

    async with working(server, machine, handlers={"WORK": leaves}) as runs:
        run_id = await runs.start(machine)
        await saved.wait()
    async with working(server, machine, handlers={"WORK": takes_over}) as runs:
        run = await runs.wait(run_id)
    assert (run.trail[-1].outcome.summary, run.metrics.retries) == ("1 True row 40", 0)


@in_loop
async def test_the_tenth_interruption_in_a_row_halts_the_run(server):
    machine, began, attempts, run_id = phasegate.load_machine(single()), asyncio.Queue(), [], None

    async def hangs(step):
        began.put_nowait(step.attempt)
        await asyncio.Event().wait()

    for _ in range(10):
        async with working(server, machine, handlers={"WORK": hangs}) as runs:
            run_id = run_id or await runs.start(machine)
            attempts.append(await began.get())
    async with working(server, machine, handlers={"WORK": hangs}) as runs:
        run = await runs.wait(run_id)
    assert (run.state, run.exit_code, attempts) == ("HALTED", 7, [1] * 10)


@in_loop
async def test_a_worker_that_lacks_the_runs_handler_does_not_fall_back_on_the_command(server, here):
    machine = standard(WORK={"run": "touch ran"})
    async with working(server, machine, handlers={"WORK": lambda step: SUCCESS}) as runs:
        run_id = await runs.start(machine)
    async with working(server, machine) as runs:
        await runs.report(run_id, SUCCESS)
        run = await runs.wait(run_id)
    assert (run.exit_code, "no handler for WORK" in run.error.message, (here / "ran").exists()) == (7, True, False)


@in_loop
async def test_one_function_leaves_a_person_and_a_gates_command_their_steps(server):
    machine = standard(TEST={"run": "true"}, DONE={"manual": True})
    async with working(server, machine, handlers=lambda step: SUCCESS) as runs:
        run = await runs.wait(await runs.start(machine))
    authors = [(entry.source, entry.author) for entry in run.trail if entry.outcome]
    assert (run.state, authors) == ("DONE", [("INIT", "agent"), ("WORK", "agent"), ("TEST", "engine")])


@in_loop
async def test_a_handler_replaces_a_person_or_a_gates_command_only_where_it_is_named(server):
    machine, other = standard(TEST={"run": "false"}, DONE={"manual": True}), phasegate.load_machine(single())
    handlers = dict.fromkeys(STATES, lambda step: SUCCESS)
    with pytest.raises(phasegate.InvalidArgument, match="the gate's command in TEST and of the person in DONE"):
        async with working(server, machine, handlers=handlers):
            pass
    async with working(server, other, machine, handlers=handlers, replace=["TEST", "DONE"]) as runs:
        run = await runs.wait(await runs.start(machine))
    assert (run.state, [entry.source for entry in run.trail if entry.replaced]) == ("COMPLETED", ["TEST", "DONE"])


@in_loop
async def test_a_persons_success_meets_the_workers_checks_and_a_worker_without_them_takes_none(server):
    machine = phasegate.load_machine(single(manual=True))
    async with working(server, machine, checks={"WORK": lambda step, outcome: "Not yet."}) as runs:
        run_id = await runs.start(machine)
        with pytest.raises(phasegate.PersonRequired):
            await runs.report(run_id, SUCCESS)
        with pytest.raises(phasegate.InvalidOutcome):
            await runs.report(run_id, "Done!", by="Reviewer")
        assert (await runs.report(run_id, SUCCESS, by="Reviewer")).overruled
        with pytest.raises(phasegate.StaleStep):
            await runs.report(run_id, SUCCESS, by="Reviewer", step_id=f"{run_id}:1")
    async with working(server, machine) as runs:
        with pytest.raises(phasegate.ChecksRequired):
            await runs.report(run_id, SUCCESS, by="Reviewer")
        assert [entry.kind for entry in (await runs.open(run_id)).trail] == ["start", "transition"]


@in_loop
async def test_of_several_reports_for_one_step_one_stands(server):
    machine = phasegate.load_machine(single())
    async with working(server, machine) as runs:
        run_id = await runs.start(machine)
        reports = [runs.report(run_id, sample("PARTIAL"), step_id=f"{run_id}:1") for _ in range(4)]
        answers = await asyncio.gather(*reports, return_exceptions=True)
        run = await runs.open(run_id)
    assert sum(isinstance(answer, phasegate.StaleStep | phasegate.RunBusy) for answer in answers) == 3
    assert run.metrics.steps == 1


@in_loop
async def test_a_workers_secrets_do_not_reach_the_history(server, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2-hunter2")
    command = 'echo $DEPLOY_TOKEN | tee "$PHASEGATE_CHECKPOINT"; exit 1'
    machine = phasegate.load_machine(single(run=command))
    async with working(server, machine) as runs:
        run = await runs.wait(await runs.start(machine))
    client = await temporal.connect(server.address)
    history = await client.get_workflow_handle(f"phasegate:{run.id}").fetch_history()
    assert (run.trail[-1].outcome.blocking_issues, run.trail[-1].checkpoint) == (("***",), "***")
    assert not any(b"hunter2" in event.SerializeToString() for event in history.events)


@in_loop
async def test_temporals_own_cancel_is_a_cancel_and_its_terminate_is_an_error(server):
    machine, began = phasegate.load_machine(single()), asyncio.Queue()

    async def work(step):
        began.put_nowait(step.run_id)
        await asyncio.Event().wait()

    client = await temporal.connect(server.address)
    async with working(server, machine, handlers={"WORK": work}) as runs:
        cancelled = await runs.start(machine)
        await client.get_workflow_handle(f"phasegate:{await began.get()}").cancel()
        assert (await runs.wait(cancelled)).exit_code == 130
        terminated = await runs.start(machine)
        await client.get_workflow_handle(f"phasegate:{await began.get()}").terminate()
        with pytest.raises(phasegate.RunStopped, match="TERMINATED"):
            await runs.wait(terminated)


@in_loop
async def test_a_callers_mistakes_raise_what_they_do_locally(server):
    machine = phasegate.load_machine(single())
    with pytest.raises(phasegate.InvalidArgument, match="WROK"):
        async with working(server, machine, handlers={"WROK": sys.exit}):
            pass
    async with working(server, machine, standard(), handlers={"INIT": sys.exit}) as runs:
        run_id = await runs.start(machine)
        with pytest.raises(phasegate.RunExists):
            await runs.start(machine, id=run_id)
        with pytest.raises(phasegate.RunNotFound):
            await runs.open("no such run")
        with pytest.raises(phasegate.InvalidArgument, match="has not stopped"):
            await runs.resume(run_id, "Go on.")
        await runs.cancel(run_id, "Not wanted.")
        with pytest.raises(phasegate.RunStopped):
            await runs.report(run_id, SUCCESS)
