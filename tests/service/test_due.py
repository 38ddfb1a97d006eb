"""What a store keeps of a run's waiting and its work, and the commit that ends one step and begins the next."""

import asyncio
import json
import math
import time

import pytest
from service.test_worker import DONE, chain, reaches, until

from phasegate import Run, drive, worker
from phasegate.runtime.replay import replay
from phasegate.storage.store import backend_of

from support import cli


def due(store, by=None):
    return [run.id for run in backend_of(store).due_runs("m", by or time.time(), 10)]


def waiting(store):
    return [run.id for run in store.runs(waiting=True)]


def test_a_run_is_due_or_waiting_as_its_last_commit_left_it(store):
    run = Run.start(chain(ASK={"manual": True}, B={}), id="r", store=store)
    run.note("Still waiting.")
    assert (due(store), waiting(store)) == ([], ["r"])
    run.report(DONE, by="editor")
    assert (due(store), waiting(store)) == (["r"], [])
    run.cancel("No.")
    assert (due(store), waiting(store)) == ([], [])


def test_a_childs_commit_counts_for_its_root(store):
    run = Run.start(chain(A={"parallel": {"ask": {"manual": True}, "work": {}}}, B={}), id="r", store=store)
    assert (due(store), waiting(store)) == (["r"], ["r"])
    run.children[0].report(DONE, by="editor")
    assert (due(store), waiting(store)) == (["r"], [])


def test_a_worker_puts_a_run_off_until_its_deadline_and_a_commit_undoes_that(store):
    machine = chain(ASK={"manual": True, "timeout": 3600}, B={})
    run = Run.start(machine, id="r", store=store)
    [seen] = backend_of(store).due_runs("m", time.time(), 10)

    async def main():
        async with worker(store, machine, handlers=lambda _: DONE):
            await until(lambda: not due(store))

    asyncio.run(main())
    assert (due(store, time.time() + 3500), due(store, time.time() + 3601)) == ([], ["r"])
    run.report(DONE, by="editor")
    backend_of(store).put_off(seen, math.inf)
    backend_of(store).put_off(seen, time.time() + 3600)
    assert due(store) == ["r"]


def test_a_worker_with_a_handler_for_a_manual_state_finds_the_runs_there(store):
    machine = chain(ASK={"manual": True})

    async def main():
        async with worker(store, machine, handlers={"ASK": lambda _: DONE}, replace=["ASK"]):
            return await reaches(store, Run.start(machine, store=store), "COMPLETED")

    assert asyncio.run(main()).exit_code == 0


def test_runs_that_no_worker_can_do_say_why_and_hold_up_no_other(store):
    old, new = chain(GONE={}), chain(A={})
    first, *_ = [Run.start(old, id=f"old-{number}", store=store) for number in range(5)]

    async def main():
        async with worker(store, new, handlers=lambda _: DONE, concurrency=1):
            await reaches(store, Run.start(new, store=store), "COMPLETED")

    asyncio.run(main())
    assert ["Nothing would do GONE" in (run.refusal or "") for run in store.runs()] == [True] * 5 + [False]
    for words in (["list"], ["status", "old-0"]):
        assert "waits for a worker that can do it. Nothing would do GONE" in cli(*words).stdout
    assert json.loads(cli("status", "old-0", "--json").stdout)["refusal"] == store.runs()[0].refusal
    drive(first, lambda _: DONE)
    assert store.runs()[0].refusal is None


@pytest.mark.parametrize(("listeners", "commits"), [([], 4), ([lambda _: None], 6)])
def test_one_commit_ends_a_step_and_begins_the_next_unless_someone_listens(store, monkeypatch, listeners, commits):
    machine, backend, made = chain(A={}, B={}, C={}), backend_of(store), []
    run, commit = Run.start(machine, store=store, listeners=listeners), backend.commit
    monkeypatch.setattr(backend, "commit", lambda change: made.append(commit(change)))
    attempts = []
    drive(run, lambda step: attempts.append((step.state, Run.open(store, run.id).trail[-1].kind)) or DONE)
    assert (len(made), attempts) == (commits, [(state, "attempt") for state in "ABC"])
    assert [entry.kind for entry in run.trail] == [
        entry.kind for entry in drive(Run.start(machine), lambda _: DONE).trail
    ]
    assert replay(store, run.id).finding is None


def test_a_driver_that_does_not_read_first_still_heeds_a_note_and_a_cancel(store):
    run, prompts = Run.start(chain(A={}, B={}, C={}), store=store), []

    def handler(step):
        prompts.append(step.prompt)
        other = Run.open(store, run.id)
        other.note("Mind the gap.") if step.state == "A" else other.cancel("Enough.")
        return DONE

    assert (drive(run, handler).state, ["Mind the gap." in prompt for prompt in prompts]) == (
        "CANCELLED",
        [False, True],
    )
    assert replay(store, run.id).finding is None
