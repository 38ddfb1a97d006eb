"""The loop that does a run's jobs: ask what is due, commit that it begins, perform it, and commit what came of it.

`drive`, `adrive`, the CLI and the adapters all use this one. Temporal's workflow is the same loop, with each job
performed on a worker.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from phasegate.contract.clock import read
from phasegate.contract.exceptions import InvalidArgument
from phasegate.execution.debugging import raising_errors
from phasegate.execution.host import Echo, Handler
from phasegate.execution.runners import Runner, blocking
from phasegate.executors.perform import require_usable_folder
from phasegate.runtime.backlogs import record_landings, remove_clones
from phasegate.runtime.callbacks import Handlers, Listener, checked_handlers, require_doers
from phasegate.runtime.deadlines import expire, next_deadline
from phasegate.runtime.jobs import clear_leftovers, do, do_chores
from phasegate.runtime.live import LiveTree
from phasegate.runtime.pool import Pool
from phasegate.runtime.run import Run, live_of
from phasegate.tree.schedule import Job, Work, due
from phasegate.tree.tree import Tree


def drive(
    run: Run, handlers: Handler | Handlers | None = None, *, replace: Iterable[str] = (), raise_errors: bool = False
) -> Run:
    """Do the run's steps until it stops or reaches a manual state, and return it.

    `handlers` is one function of the `Step`, for every state that has no command and no person, or a mapping of states'
    paths to such functions. One may do a manual state, or a gate that has a command, only if `replace` names it.

    A coroutine handler is cancelled at its state's time limit. A plain function cannot be. Child runs are done at
    once, each in a thread. Driving a child drives its whole tree.

    An exception in a handler or a check is logged and taken as a fault. `raise_errors` lets it through, for tests.
    """
    with raising_errors(raise_errors):
        return blocking(partial(_drive, run, handlers, replace))


async def adrive(
    run: Run, handlers: Handler | Handlers | None = None, *, replace: Iterable[str] = (), raise_errors: bool = False
) -> Run:
    """`drive` for async code. Coroutine handlers run on the caller's event loop, and all that blocks off it."""
    from phasegate.execution.async_runner import on_loop

    with raising_errors(raise_errors):
        return await on_loop(partial(_drive, run, handlers, replace))


async def _drive(run: Run, handlers: Handler | Handlers | None, replace: Iterable[str], runner: Runner) -> Run:
    if not isinstance(run, Run):
        raise InvalidArgument(f"Expected a Run, not {type(run).__name__}.", "Make one with `Run.start`.")
    live = live_of(run)
    with ExitStack() as stack:
        driver = await live.unblocked(runner, lambda: stack.enter_context(driving(run, handlers, replace=replace)))
        require_doers(live.tree.root.machine, live.handlers)
        await driver.advance(runner)
    return run


@contextmanager
def driving(
    run: Run,
    handlers: Handler | Handlers | None = None,
    *,
    replace: Iterable[str] = (),
    listeners: Iterable[Listener] = (),
    echo: Echo | None = None,
    vet: Callable[[Tree], None] = lambda _: None,
) -> Iterator[Driver]:
    """Take the run's tree as its only driver, and finish what a dead one left. `listeners` join its own.

    `vet` may refuse the tree as it stands once it is claimed, before any of its commands can run.
    """
    live = live_of(run)
    with live.driving(checked_handlers(live.tree.root.machine, handlers, replace), listeners, echo):
        vet(live.tree)
        clear_leftovers(live, live.tree.unfinished(live.tree.root))
        record_landings(live)
        live.send_notices()
        yield Driver(live)
        remove_clones(live)


class Driver:
    def __init__(self, live: LiveTree) -> None:
        self._live = live

    async def advance(self, runner: Runner, *, only_commands: bool = False, sits_out_waits: bool = True) -> None:
        """Do jobs for as long as any is due. `only_commands` leaves the agents' steps to an agent outside.

        Without `sits_out_waits`, it returns when all that is left must first wait for a retry.
        """
        live = self._live
        async with Pool(live, runner, goes_on=not only_commands) as pool:
            while True:
                left = await self._keep_deadlines(runner)
                tree = live.tree
                jobs = [] if runner.is_leaving else list(due(tree, pool.busy, read(live.clock)))
                jobs = [job for job in jobs if not (only_commands and _is_agents(job))]
                if not (pool.busy or any(sits_out_waits or not job.wait for job in jobs)):
                    return
                await pool.do(jobs, tree, left)
                await runner.give_way()

    async def _keep_deadlines(self, runner: Runner) -> float | None:
        """End the steps that a person has left too long. Gives the seconds until the next deadline, if there is one."""
        live = self._live
        if not any(run.time_to_answer for run in live.tree.unfinished(live.tree.root)):
            return None
        await live.unblocked(runner, partial(expire, live))
        deadline = await live.unblocked(runner, partial(next_deadline, live))
        return None if deadline == math.inf else max(deadline - live.clock.now(), 0)

    async def do_one(self, runner: Runner) -> bool:
        """Do the first join or attempt that is due, and the chores that follow. False if nothing is due."""
        live, has_moved = self._live, False
        while job := next(iter(due(live.tree, (), read(live.clock))), None):
            await do(live, job, runner)
            has_moved = True
            if job.work is not Work.SCAN or live.tree[job.run_id].position.attempt != job.run.position.attempt:
                break
        await do_chores(live, runner, as_driver=True)
        return has_moved

    def require_own_folder(self) -> None:
        """Refuse now what any later step would, in a project that was moved or copied."""
        live = self._live
        for run in live.tree.unfinished(live.tree.root):
            for state in run.machine.states:
                require_usable_folder(live.context(run.id), state, runs_command=run.path_of(state) not in live.handlers)


def _is_agents(job: Job) -> bool:
    return not job.is_chore and job.run.machine.states[job.run.state].kind != "run"
