"""`drive` and `adrive` with handlers."""

import asyncio
import contextvars
import threading
from contextlib import suppress

import pytest

from phasegate import InvalidArgument, Run, RunBusy, TransientError, adrive, drive, load_machine
from phasegate.runtime.replay import replay

from support import cli, eventually, is_alive, pid_in, sample, single, standard


def succeed(step):
    return sample("SUCCESS")


def alone(**state):
    return load_machine(single(**state))


@pytest.fixture(params=["drive", "adrive"])
def go(request):
    return drive if request.param == "drive" else lambda *given, **keys: asyncio.run(adrive(*given, **keys))


def test_handlers_and_commands_mix_and_a_manual_state_waits(go, here):
    async def work(step):
        return sample("SUCCESS")

    run = go(Run.start(standard(TEST={"run": "touch tested"}, DONE={"manual": True})), {"INIT": succeed, "WORK": work})
    assert (run.state, (here / "tested").exists()) == ("DONE", True)
    assert go(run, succeed, replace=["DONE"]).state == "COMPLETED"
    assert [entry.source for entry in run.trail if entry.kind == "attempt"] == ["INIT", "WORK", "TEST", "DONE"]


@pytest.mark.parametrize(
    ("handlers", "says"),
    [
        ({"INIT": succeed}, "Nothing would do WORK, TEST, DONE"),
        ({"WROK": succeed}, "Did you mean"),
        ({"WORK": "x"}, "a function"),
    ],
)
def test_a_drive_that_could_not_finish_does_not_start(go, handlers, says):
    run = Run.start(standard())
    with pytest.raises(InvalidArgument, match=says):
        go(run, handlers)
    assert len(run.trail) == 1


def test_a_coroutine_is_cancelled_at_its_time_limit_and_gets_its_checkpoint_back(go):
    seen = []

    async def work(step):
        seen.append(step.checkpoint)
        if not step.checkpoint:
            step.save_checkpoint("page 41")
            try:
                await asyncio.Event().wait()
            finally:
                seen.append("cancelled")
        return sample("SUCCESS")

    run = go(Run.start(alone(timeout=0.3)), {"WORK": work})
    (timeout,) = [entry for entry in run.trail if entry.code == "TIMEOUT"]
    assert (seen, timeout.outcome.checkpoint, timeout.author) == ([None, "cancelled", "page 41"], "page 41", "engine")


def test_a_timeout_with_no_checkpoint_hands_none_on(go):
    run = go(Run.start(alone(timeout=0.01)), {"WORK": lambda step: asyncio.Event().wait()})
    run.resume("More time.")
    assert (run.trail[-2].rule, run.step.checkpoint, run.step.remaining) == ("timeout-limit", None, ())


def test_a_handlers_own_timeout_error_is_a_fault(go):
    async def work(step):
        raise TimeoutError

    assert go(Run.start(alone()), {"WORK": work}).exit_code == 32


def test_a_plain_function_that_overruns_is_not_cancelled(go):
    assert (
        go(Run.start(alone(timeout=0.01)), {"WORK": lambda s: threading.Event().wait(0.05) or succeed(s)}).exit_code
        == 0
    )


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_a_check_that_hangs_has_failed(kind):
    release = threading.Event()
    check = (lambda *_: release.wait(60) and None) if kind == "plain" else (lambda *_: asyncio.Event().wait())
    run = Run.start(alone(timeout=0.05), checks={"WORK": check})
    assert run.report(sample("SUCCESS")).overruled
    assert "did not finish within 0.05s" in run.step.feedback.blocking_issues[0]
    release.set()


def test_one_event_loop_serves_a_whole_drive_even_inside_another():
    loops = []

    async def handler(step):
        loops.append(asyncio.get_running_loop())
        return sample("SUCCESS")

    async def main():
        return drive(Run.start(standard()), dict.fromkeys(standard().states, handler))

    assert (asyncio.run(main()).state, len(set(loops)), loops[0].is_closed()) == ("COMPLETED", 1, True)


@pytest.mark.parametrize("blocker", ["command", "verify", "handler", "check", "commit"])
def test_the_async_calls_never_block_the_event_loop(blocker, store, here):
    """Each blocker waits for a file that only the event loop writes."""
    wait = "touch waiting; until test -e free; do sleep 0.01; done"

    def block(*_):
        (here / "waiting").touch()
        eventually((here / "free").exists, 20)

    state = {"command": {"run": wait}, "verify": {"verify": wait}}.get(blocker, {})
    run = Run.start(alone(timeout=20, **state), store=store, checks={"WORK": block} if blocker == "check" else None)
    if blocker == "commit":
        store._backend._database._connection.set_trace_callback(block)

    async def main():
        handlers = {"WORK": lambda step: block() or succeed(step)} if blocker == "handler" else None
        driven = blocker in ("command", "handler")
        task = asyncio.create_task(adrive(run, handlers) if driven else run.areport(sample("SUCCESS")))
        while not (here / "waiting").exists():
            await asyncio.sleep(0.01)
        assert not task.done()
        (here / "free").touch()
        await task

    asyncio.run(main())
    assert (run.state, run.metrics.steps, run.metrics.retries) == ("COMPLETED", 1, 0)


def test_coroutines_run_on_the_callers_loop_with_its_context():
    request = contextvars.ContextVar("request")

    async def main(number):
        request.set(number)
        loop, seen = asyncio.get_running_loop(), []

        async def handler(step):
            await everyone.wait()
            seen.append((asyncio.get_running_loop() is loop, request.get()))
            return sample("SUCCESS")

        await adrive(Run.start(alone(timeout=30)), {"WORK": handler})
        return seen

    async def many():
        return await asyncio.gather(*map(main, range(60)))

    everyone = asyncio.Barrier(60)
    assert asyncio.run(many()) == [[(True, number)] for number in range(60)]


@pytest.mark.parametrize("stored", [True, False])
def test_cancelling_adrive_ends_the_command_and_leaves_the_run_resumable(store, here, stored):
    command = 'test -e pid || { echo row 7 > "$PHASEGATE_CHECKPOINT"; echo $$ > pid; sleep 60; }'
    run = Run.start(alone(run=command), store=store if stored else None)

    async def main():
        task = asyncio.create_task(adrive(run))
        pid = await asyncio.to_thread(pid_in, here / "pid")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert (is_alive(pid), run.step.interrupted, run.step.checkpoint) == (False, True, "row 7")
        await adrive(run)

    asyncio.run(main())
    assert run.state == "COMPLETED"


def test_a_cancel_from_another_thread_ends_a_long_wait():
    def limited(step):
        raise TransientError("Usage limit.", retry_after=3 * 3600)

    run = Run.start(alone())
    driver = threading.Thread(target=drive, args=(run, {"WORK": limited}), daemon=True)
    driver.start()
    eventually(lambda: run.step.attempt == 2)
    with pytest.raises(RunBusy):
        drive(run, {"WORK": limited})
    run.cancel("Not worth the wait.")
    driver.join(30)
    assert (driver.is_alive(), run.state) == (False, "CANCELLED")


def test_an_interrupted_attempt_is_handed_out_again_and_the_tenth_in_a_row_is_permanent(store):
    steps = []

    def interrupted(step):
        steps.append(step)
        raise KeyboardInterrupt

    run = Run.start(alone(), store=store)
    for _ in range(10):
        with pytest.raises(KeyboardInterrupt):
            drive(run, {"WORK": interrupted})
    assert [step.interrupted for step in steps] == [False] + [True] * 9
    assert {(step.id, step.attempt) for step in steps} == {(run.step.id, 1)}
    drive(run, {"WORK": interrupted})
    assert (len(steps), run.error.error_code, run.exit_code) == (10, "permanent-fault", 7)
    assert replay(store, run.id).finding is None


@pytest.mark.parametrize(
    ("ending", "code"), [(RuntimeError(), "TIMEOUT"), (None, "TIMEOUT"), (sample("PARTIAL"), "PARTIAL")]
)
def test_a_coroutine_that_catches_its_cancellation_has_timed_out_unless_it_reports(ending, code):
    async def work(step):
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        if isinstance(ending, Exception):
            raise ending
        return ending

    assert drive(Run.start(alone(timeout=0.01)), {"WORK": work}).trail[2].code == code


def test_300_stored_runs_with_coroutine_handlers_need_few_threads(store):
    before, threads = threading.active_count(), []

    async def handler(step):
        await everyone.wait()
        threads.append(threading.active_count() - before)
        return sample("SUCCESS")

    async def many():
        return await asyncio.gather(*(adrive(Run.start(alone(), store=store), {"WORK": handler}) for _ in range(300)))

    everyone = asyncio.Barrier(300)
    assert {run.state for run in asyncio.run(many())} == {"COMPLETED"}
    assert max(threads) < 16


@pytest.mark.parametrize("where", ["memory", "store", "process"])
def test_a_cancel_from_elsewhere_ends_a_coroutine_under_adrive(store, where):
    run = Run.start(alone(), store=None if where == "memory" else store)
    cancel = {
        "memory": lambda: run.cancel("Enough."),
        "store": lambda: Run.open(store, run.id).cancel("Enough."),
        "process": lambda: cli("cancel", run.id, "--note", "Enough."),
    }[where]

    async def work(step):
        threading.Thread(target=cancel).start()
        await asyncio.Event().wait()

    assert asyncio.run(adrive(run, {"WORK": work})).state == "CANCELLED"


def test_a_plain_handler_keeps_the_run_until_it_returns_though_adrive_is_cancelled():
    run, at_work, release = Run.start(alone()), threading.Event(), threading.Event()

    def work(step):
        at_work.set()
        release.wait(60)
        return sample("SUCCESS")

    async def main():
        task = asyncio.create_task(adrive(run, {"WORK": work}))
        await asyncio.to_thread(at_work.wait, 60)
        task.cancel()
        await asyncio.wait([task])
        with pytest.raises(RunBusy):
            drive(run, {"WORK": succeed})
        release.set()
        await asyncio.to_thread(eventually, lambda: run.state == "COMPLETED")

    asyncio.run(main())
    assert run.metrics.steps == 1
