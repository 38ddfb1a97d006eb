"""Long runs and large data."""

import asyncio

import pytest
from temporal.harness import in_loop, working
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest

import phasegate
from phasegate.adapters import temporal

from repositories import git
from support import error, sample, single, standard

KIB = 1024
STATES = ("INIT", "WORK", "TEST", "DONE")


async def histories_of(server, run_id):
    """Each execution's history, the oldest first."""
    client, histories, execution = await temporal.connect(server.address), [], None
    while execution != "":
        histories.append(await client.get_workflow_handle(f"phasegate:{run_id}", run_id=execution).fetch_history())
        execution = histories[-1].events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    return histories[::-1]


@in_loop
async def test_a_long_run_continues_as_new_with_its_whole_trail_and_no_growing_payload(server):
    machine, handlers = standard(), dict.fromkeys(STATES, lambda step: sample("SUCCESS"))
    tasks = [f"Task {number}" for number in range(16)]
    local = phasegate.drive(phasegate.Run.start(machine, tasks=tasks), handlers)
    async with working(server, machine, handlers=handlers) as runs:
        run = await runs.wait(await runs.start(machine, tasks=tasks))

    def told(trail):
        return [(entry.seq, entry.kind, entry.source, entry.target, entry.reason, entry.outcome) for entry in trail]

    assert told(run.trail) == told(local.trail)
    assert run.metrics.by_state == local.metrics.by_state
    inputs = [history.events[0].ByteSize() for history in await histories_of(server, run.id)]
    assert len(inputs) > 5
    assert max(inputs[1:]) - min(inputs[1:]) < KIB


@in_loop
async def test_a_trail_whose_early_part_has_expired_says_so(server):
    machine, handlers = standard(), dict.fromkeys(STATES, lambda step: sample("SUCCESS"))
    async with working(server, machine, handlers=handlers) as runs:
        run = await runs.wait(await runs.start(machine, tasks=["One", "Two", "Three"]))
        first, client = (await histories_of(server, run.id))[0], await temporal.connect(server.address)
        execution = {"workflow_id": first.workflow_id, "run_id": first.run_id}
        await client.workflow_service.delete_workflow_execution(
            DeleteWorkflowExecutionRequest(namespace="default", workflow_execution=execution)
        )

        async def open_until_refused():
            while await runs.open(run.id):
                await asyncio.sleep(0.2)

        with pytest.raises(phasegate.StoreError, match="retention"):
            await open_until_refused()


@in_loop
async def test_large_outcomes_within_the_limit_come_back_whole(server):
    machine, large = standard(), sample("SUCCESS", data={"text": "é" * 125 * KIB})
    async with working(server, machine, handlers=dict.fromkeys(STATES, lambda step: large)) as runs:
        run = await runs.wait(await runs.start(machine, tasks=["One", "Two"]))
    assert run.state == "COMPLETED"
    assert [entry.outcome.data for entry in run.trail if entry.outcome] == [large["data"]] * 7


@in_loop
async def test_an_outcome_past_the_limit_is_rejected_and_its_errors_are_kept(server):
    machine = phasegate.load_machine(single())
    huge = sample("SUCCESS", data={"text": "x" * 900 * KIB}, errors=[error(severity="P3")])

    def work(step):
        return sample("SUCCESS") if "256 KiB" in step.prompt else huge

    async with working(server, machine, handlers={"WORK": work}) as runs:
        run = await runs.wait(await runs.start(machine))
    assert [entry.kind for entry in run.trail] == ["start", "attempt", "rejection", "attempt", "transition"]
    assert (run.state, [entry.error_code for entry in run.open_errors]) == ("COMPLETED", ["slow-query"])


@in_loop
async def test_a_persons_report_or_note_past_the_limit_is_refused_and_uses_no_attempt(server):
    machine = phasegate.load_machine(single(manual=True))
    async with working(server, machine) as runs:
        run_id = await runs.start(machine)
        with pytest.raises(phasegate.InvalidOutcome, match="256 KiB"):
            await runs.report(run_id, sample("SUCCESS", summary="x" * 900 * KIB), by="Reviewer")
        with pytest.raises(phasegate.InvalidArgument, match="64 KiB"):
            await runs.cancel(run_id, "x" * 65 * KIB)
        assert len((await runs.open(run_id)).trail) == 1


@in_loop
async def test_a_checkpoint_past_the_limit_does_not_stop_a_step_that_succeeds(server):
    command = 'head -c 900000 /dev/zero | tr "\\0" x > "$PHASEGATE_CHECKPOINT"'
    machine = standard(WORK={"run": command}, TEST={"manual": True})

    def init(step):
        with pytest.raises(phasegate.InvalidArgument, match="64 KiB"):
            step.save_checkpoint("x" * 65 * KIB)
        return sample("SUCCESS")

    async with working(server, machine, handlers={"INIT": init}) as runs:
        run = await runs.wait(await runs.start(machine))
    assert run.state == "TEST"
    assert max(len(entry.checkpoint or "") for entry in run.trail) < KIB


@in_loop
async def test_a_checkpoint_file_past_the_limit_reaches_the_next_step_whole(server):
    command = """
        if test "$(wc -c < "$PHASEGATE_CHECKPOINT")" -eq 70000; then exit 0; fi
        head -c 70000 /dev/zero | tr "\\0" x > "$PHASEGATE_CHECKPOINT"; exit 124
    """
    machine = phasegate.load_machine(single(run=command))
    async with working(server, machine) as runs:
        run = await runs.wait(await runs.start(machine))
    assert [entry.code for entry in run.trail if entry.code] == ["TIMEOUT", "SUCCESS"]


@in_loop
async def test_ten_thousand_tasks_fit_and_a_run_that_is_full_halts_and_can_go_on(server):
    machine, sizes = standard(retry={"waits": []}, DONE={"manual": True}), []

    def work(step):
        return sample("SUCCESS", data={"text": "x" * (1 if step.note or step.state == "TEST" else 240 * KIB)})

    tasks = [f"{number:05} ".ljust(100, "x") for number in range(10_000)]
    async with working(server, machine, handlers=dict.fromkeys(STATES[:3], work)) as runs:
        with pytest.raises(phasegate.InvalidArgument, match=r"limit on Temporal is 1,024 KiB"):
            await runs.start(machine, tasks=[task * 2 for task in tasks])
        run = await runs.wait(await runs.start(machine, tasks=tasks))
        assert (run.state, run.exit_code, run.trail[-1].source) == ("HALTED", 22, "WORK")
        assert "1,536 KiB" in run.trail[-2].fault.message
        await runs.resume(run.id, "Keep the report short.")
        run = await runs.wait(run.id)
    assert (run.state, run.step.task) == ("DONE", tasks[0])
    for history in await histories_of(server, run.id):
        sizes += (event.ByteSize() for event in history.events)
    assert max(sizes) < 2048 * KIB


ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


@in_loop
async def test_a_run_whose_first_children_would_not_fit_is_refused(server):
    machine = phasegate.load_machine(single(each="inputs.pages", machine=single(run="true")))
    async with working(server, machine) as runs:
        with pytest.raises(phasegate.InvalidArgument, match="limit on Temporal is 1,536 KiB"):
            await runs.start(machine, inputs={"pages": [letter * 240 * KIB for letter in "abcd"]})


@in_loop
@pytest.mark.parametrize("watches", [False, True])
async def test_a_report_that_would_start_children_with_no_room_halts_a_run_that_can_be_cancelled(server, here, watches):
    git(here, "init", "-q")
    build = {"each": "inputs.pages", "machine": single(run="true"), "read_only": watches, "on": ENDS}
    states = {"PLAN": {"run": "true", "on": ENDS | {"SUCCESS": "BUILD"}}, "BUILD": build}
    machine = phasegate.load_machine({"retry": {"waits": []}, "states": states})
    async with working(server, machine) as runs:
        run = await runs.wait(await runs.start(machine, inputs={"pages": [letter * 240 * KIB for letter in "abcd"]}))
        assert (run.state, "1,536 KiB" in run.error.message) == ("HALTED", True)
        await runs.cancel(run.id, "The pages are too long.")
        assert (await runs.open(run.id)).state == "CANCELLED"


@in_loop
async def test_the_children_of_a_rejected_plan_take_no_room_from_the_next(server):
    def plan(step):
        return sample("SUCCESS", data={"pages": ["a" * 240 * KIB if step.attempt == 1 else "a"]})

    build = {"each": "PLAN.pages", "machine": single(machine=single(machine=single(run="true"))), "on": ENDS}
    machine = phasegate.load_machine({"states": {"PLAN": {"on": ENDS | {"SUCCESS": "BUILD"}}, "BUILD": build}})
    async with working(server, machine, handlers={"PLAN": plan}) as runs:
        run = await runs.wait(await runs.start(machine, inputs={"padding": "p" * 900 * KIB}))
    assert (run.state, run.metrics.retries) == ("COMPLETED", 1)
