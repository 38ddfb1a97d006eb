"""While workers come and go, an act is applied at once or never, and no notification is lost."""

import asyncio
import json
from contextlib import suppress
from datetime import timedelta

import pytest
from temporal.harness import in_loop, working

import phasegate
from phasegate.adapters import temporal
from phasegate.adapters.temporal import calls, remote
from phasegate.adapters.temporal.messages import Act
from phasegate.contract.events import Resume
from phasegate.testing import success

from support import single

EDITED = phasegate.load_machine(single(instructions="Edited."))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.05)


@in_loop
async def test_a_report_that_no_worker_can_verify_is_refused_and_never_applied(server, monkeypatch):
    monkeypatch.setattr(calls, "VERIFY_WITHIN", timedelta(seconds=2), raising=False)
    machine = phasegate.load_machine(single(manual=True))
    async with working(server, machine) as runs:
        run_id = (await runs.wait(await runs.start(machine))).id
    async with working(server, EDITED):
        with pytest.raises(temporal.NoWorker, match="No running worker knows the machine single"):
            await asyncio.wait_for(runs.report(run_id, success(), by="Reviewer"), 40)
    async with working(server, machine):
        assert (await runs.wait(run_id)).state == "WORK"
        assert (await runs.report(run_id, success(), by="Reviewer")).target == "COMPLETED"


@in_loop
async def test_a_resume_that_finds_the_workers_gone_is_refused_and_never_applied(server, monkeypatch):
    machine = phasegate.load_machine(single(run="exit 1"))
    async with working(server, machine) as runs:
        before = await runs.wait(await runs.start(machine))
    # This is the last call of `resume`, whose earlier ones a worker has answered.
    sending = remote.Remote(runs._client, before.id).send(Act(before.trail[-1].seq, resume=Resume("Go.")))
    with monkeypatch.context() as patch:
        patch.setattr(remote, "PATIENCE", timedelta(seconds=2))
        with pytest.raises(temporal.NoWorker, match="No worker is running"):
            await asyncio.wait_for(sending, 20)
    async with working(server, machine):
        assert (await runs.wait(before.id)).trail == before.trail


@in_loop
async def test_a_report_whose_sender_has_left_is_not_applied(server, here):
    machine = phasegate.load_machine(single(manual=True, verify="touch began; until [ -f go ]; do sleep 0.1; done"))
    async with working(server, machine) as runs:
        run_id = await runs.start(machine)
        reporting = asyncio.create_task(runs.report(run_id, success(), by="Reviewer"))
        await until((here / "began").exists)
        reporting.cancel()
        with suppress(asyncio.CancelledError):
            await reporting
        (here / "go").touch()
        assert (await runs.wait(run_id)).state == "WORK"


@in_loop
async def test_long_steps_hold_up_neither_a_report_nor_a_notification(server, here):
    branches = {"slow": {"run": "touch began; sleep 100"}, "look": {"manual": True}}
    machine = phasegate.load_machine(single(parallel=branches) | {"notify": "cat >> told"})
    async with working(server, machine, concurrency=1) as runs:
        await runs.start(machine)
        await until((here / "began").exists)
        look = f"{await runs.start(machine)}/1/look"
        async with asyncio.timeout(20):
            await until(lambda: (here / "told").exists() and look in (here / "told").read_text())
            assert (await runs.report(look, success(), by="Reviewer")).target == "COMPLETED"


@pytest.mark.parametrize("key", ["notify", "on_stop"])
@in_loop
async def test_an_announcement_outlasts_any_number_of_lost_workers(server, here, monkeypatch, key):
    monkeypatch.setattr(calls, "LOST_AFTER", timedelta(seconds=2))
    monkeypatch.setattr("phasegate.adapters.temporal.activities._beat", lambda run: asyncio.sleep(0))
    # With no heartbeats, a worker whose command hangs is lost to Temporal. The first three commands hang.
    command = "echo >> tries; if [ $(wc -l < tries) -gt 3 ]; then cat > told; fi; until [ -f told ]; do sleep 0.2; done"
    machine = phasegate.load_machine(single(run="exit 1") | {key: command})
    async with working(server, machine) as runs:
        await runs.wait(await runs.start(machine))
        was_told = (here / "told").exists()
        (here / "told").touch()
    assert was_told


def events_in(path):
    return [json.loads(line)["event"] for line in path.read_text().splitlines()]


@in_loop
async def test_a_notification_waits_for_a_worker_of_its_machine(server, here, monkeypatch):
    monkeypatch.setattr(calls, "TIDY_WITHIN", timedelta(seconds=0.5))
    machine = phasegate.load_machine(single(manual=True) | {"notify": "cat >> told"})
    async with working(server, machine) as runs:
        run = await runs.wait(await runs.start(machine))
    async with working(server, EDITED):
        await runs.cancel(run.id, "No.")
        await asyncio.sleep(3)
    async with working(server, machine):
        await runs.wait(run.id)
    assert events_in(here / "told") == ["waiting", "stopped"]


@in_loop
async def test_a_mended_machines_worker_sends_what_the_old_machines_did_not(server, here):
    old = single(run="exit 1") | {"notify": "touch began; sleep 3"}
    machine, mended = map(phasegate.load_machine, (old, single(run="true") | {"notify": "cat >> told"}))
    async with working(server, machine) as runs:
        run_id = await runs.start(machine)
        await until((here / "began").exists)
    async with working(server, mended):
        await runs.resume(run_id, "Mended.", machine=mended)
        await runs.wait(run_id)
    assert events_in(here / "told") == ["stopped", "completed"]
