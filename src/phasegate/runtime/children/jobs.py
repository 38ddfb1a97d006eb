"""A driver's work on the runs of a tree, side by side. Each run has at most one job at a time."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from attrs import frozen

from phasegate.contract.exceptions import RunStopped, StaleStep
from phasegate.execution.attempt import Overtaken
from phasegate.execution.runners import Abandoned, Runner, Work
from phasegate.runtime.children.tree import brood_of
from phasegate.runtime.live import LiveRun
from phasegate.system.changes import Wake

if TYPE_CHECKING:
    from concurrent.futures import Future


class Jobs:
    """Use as an async context manager. Whatever ends it ends the jobs first, so none leaves a command running."""

    def __init__(self, root: LiveRun, runner: Runner) -> None:
        self._root, self._runner = root, runner
        self._busy: dict[LiveRun, Future[None]] = {}
        self._seen = root.version

    async def do(self, due: Mapping[LiveRun, Work]) -> bool:
        """Start the work that is due, and wait until there may be more. False if none is due or under way."""
        if len(due) == 1 and not self._busy and _is_alone(*due):
            await self._job(next(iter(due.values())), self._runner)
        elif due or self._busy:
            for run, work in due.items():
                # A child that has just been cancelled may still be ending its command.
                if not any(busy is run or (busy.parent is run and busy.position.stop) for busy in self._busy):
                    self._busy[run] = self._runner.start(partial(self._job, work))
            await self._wait_for_a_change()
            for run in [run for run, job in self._busy.items() if job.done()]:
                self._busy.pop(run).result()
        else:
            return False
        self._seen = self._root.version
        return True

    async def _job(self, work: Work, runner: Runner) -> None:
        try:
            await work(runner)
        except (StaleStep, RunStopped):
            await self._root.unblocked(runner, self._root.refresh)

    async def _wait_for_a_change(self) -> None:
        from concurrent.futures import Future, InvalidStateError

        ended: Future[None] = Future()

        def end(_: object) -> None:
            with suppress(InvalidStateError):
                ended.set_result(None)

        for job in self._busy.values():
            job.add_done_callback(end)
        with suppress(Overtaken):
            await self._runner.wait(ended, None, _TreeWatch(self._root, self._runner, self._seen))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._busy:
            self._runner.abandon()
        for job in self._busy.values():
            with suppress(Exception, Abandoned):  # The error that ended the driver is the one to raise.
                await self._runner.wait(job, None, _NoWatch())


def _is_alone(live: LiveRun) -> bool:
    """Whether nothing else in the tree can be at work beside this run. Then its work needs no thread or task."""
    return all(brood.jobs == 1 for brood in map(brood_of, live.lineage[:-1]) if brood)


@frozen
class _TreeWatch:
    """Ends a wait once the tree has moved, as when a person resumes a child from elsewhere."""

    root: LiveRun
    runner: Runner
    seen: int

    def __call__(self) -> None:
        if self.runner.abandoned:
            raise Abandoned
        if self.root.keep_up() and self.root.version != self.seen:
            raise Overtaken

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return self.root.waking(wake)


class _NoWatch:
    def __call__(self) -> None:
        pass

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return nullcontext()
