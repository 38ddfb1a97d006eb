"""A worker on a real store, of each kind."""

import asyncio
import subprocess
import sys

import pytest

from phasegate import InvalidArgument, Run, Step, Store, Success, TransientError, Workflow, load_machine, worker

from support import cli

DONE = Success("Done.", ["It"], [], [])


def chain(name="m", **states):
    targets = [*list(states)[1:], "COMPLETED"]
    cells = ({"on": {"SUCCESS": target, "FAILURE": "FAILED"}} for target in targets)
    return load_machine(
        {"name": name, "states": {key: on | states[key] for key, on in zip(states, cells, strict=True)}}
    )


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.02)


async def reaches(store, run, state):
    await until(lambda: Run.open(store, run.id).state == state)
    return Run.open(store, run.id)


def test_two_workers_do_each_step_once_through_an_approval(store):
    machine, done = chain(A={}, ASK={"manual": True}, B={}), []

    def handler(step):
        done.append((step.run_id, step.state))
        return DONE

    async def main():
        other = Run.start(chain("other", A={}), store=store)
        async with worker(store, machine, handlers=handler), worker(store, machine, handlers=handler, concurrency=1):
            runs = [Run.start(machine, store=store) for _ in range(4)]
            for run in runs:
                await (await reaches(store, run, "ASK")).areport(DONE, by="editor")
            for run in runs:
                await reaches(store, run, "COMPLETED")
        assert sorted(done) == sorted((run.id, state) for run in runs for state in "AB")
        assert Run.open(store, other.id).state == "A"

    asyncio.run(main())


def test_a_retrys_wait_holds_no_slot_and_is_not_skipped(store):
    machine, done = chain(A={"retry": {"waits": [2]}}), []

    async def handler(step):
        done.append(step.run_id)
        if done == ["first"]:
            raise TransientError("Busy.")
        return DONE

    async def main():
        first, _ = (Run.start(machine, id=name, store=store) for name in ("first", "second"))
        async with worker(store, machine, handlers=handler, concurrency=1):
            trail = (await reaches(store, first, "COMPLETED")).trail
        assert done == ["first", "second", "first"]
        assert trail[-1].at - trail[0].at >= 2

    asyncio.run(main())


def test_after_a_deploy_old_runs_keep_their_definition_and_bring_no_command(store, here, caplog):
    new = chain(A={}, ADDED={}, B={})
    foreign = Run.start(chain(A={"run": "touch ran"}), store=store)
    unhandled = Run.start(chain(GONE={}), store=store)
    old = Run.start(chain(A={}, B={"manual": True}), store=store)

    async def main():
        async with worker(store, new, handlers=lambda step: DONE):
            await reaches(store, old, "B")
            await reaches(store, Run.start(new, store=store), "COMPLETED")
            await until(lambda: len(caplog.records) == 2)

    asyncio.run(main())
    assert [Run.open(store, run.id).state for run in (foreign, unhandled, old)] == ["A", "GONE", "B"]
    assert "not in this worker's machine" in caplog.text
    assert "Nothing would do GONE" in caplog.text
    assert not (here / "ran").exists()


def test_a_workflows_drive_follows_a_run_that_a_worker_took(store):
    flow, calls = Workflow("w"), []

    @flow.state()
    async def work(step: Step) -> Success:
        calls.append(step.id)
        await asyncio.sleep(0.4)
        return DONE

    flow.add_transition("SUCCESS", work, "COMPLETED")

    async def main():
        async with worker(store, flow):
            run = flow.start(store=store)
            await until(lambda: calls)
            both = await asyncio.gather(flow.adrive(run), asyncio.to_thread(flow.drive, flow.open(store, run.id)))
        assert ([each.state for each in both], len(calls)) == (["COMPLETED"] * 2, 1)

    asyncio.run(main())


def test_a_worker_that_could_not_do_its_own_machine_is_refused(here):
    with Store("runs.db") as store, pytest.raises(InvalidArgument, match="Nothing would do A"):
        asyncio.run(worker(store, chain(A={})).__aenter__())


def test_the_command_works_on_a_store_until_it_is_told_to_end(store, here):
    (here / "m.yaml").write_text("name: m\nstates:\n  A: {run: touch ran, on: {SUCCESS: COMPLETED, FAILURE: FAILED}}\n")
    command = [sys.executable, "-m", "phasegate", "worker", "m.yaml"]
    with subprocess.Popen(command) as process:
        try:
            asyncio.run(reaches(store, Run.start(load_machine("m.yaml"), store=store), "COMPLETED"))
        finally:
            process.terminate()
    assert (process.returncode, (here / "ran").exists()) == (0, True)


def test_the_command_line_keeps_the_run_that_it_starts_from_a_worker(store, here):
    (here / "m.yaml").write_text("states: {A: {run: 'true', on: {SUCCESS: COMPLETED, FAILURE: FAILED}}}")

    async def main():
        async with worker(store, load_machine("m.yaml")):
            return [await asyncio.to_thread(cli, word, "m.yaml") for word in ("run", "start") * 2]

    assert [(result.returncode, "is COMPLETED" in result.stdout) for result in asyncio.run(main())] == [(0, True)] * 4
