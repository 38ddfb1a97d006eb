"""A driver's jobs on the runs of a tree, side by side."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from phasegate.execution.attempt import Overtaken, Watching
from phasegate.execution.runners import Abandoned, OutOfTime, Runner
from phasegate.runtime.jobs import do_unless_overtaken
from phasegate.runtime.live import LiveTree
from phasegate.system.changes import Wake
from phasegate.tree.schedule import Job
from phasegate.tree.tree import Tree

if TYPE_CHECKING:
    from concurrent.futures import Future


class Pool:
    """Use as an async context manager. Whatever ends it ends the jobs first, so none leaves a command running."""

    def __init__(self, live: LiveTree, runner: Runner, *, goes_on: bool) -> None:
        """`goes_on` is as for `jobs.do`."""
        self._live, self._runner, self._goes_on = live, runner, goes_on
        self.busy: dict[str, Future[None]] = {}
        """The job that each run has under way."""

    async def do(self, jobs: Sequence[Job], tree: Tree, limit: float | None) -> None:
        """Start the jobs that are due in this tree, and wait until there may be more, or for `limit` seconds."""
        if len(jobs) == 1 and not self.busy and limit is None and _is_alone(jobs[0]):
            return await do_unless_overtaken(self._live, jobs[0], self._runner, goes_on=self._goes_on)
        from concurrent.futures import Future, InvalidStateError

        for job in jobs:
            self.busy[job.run_id] = self._runner.start(partial(do_unless_overtaken, self._live, job))
        ended: Future[None] = Future()

        def end(_: object) -> None:
            with suppress(InvalidStateError):
                ended.set_result(None)

        for future in self.busy.values():
            future.add_done_callback(end)
        # The tree also moves with no job ending, as when a person resumes a child from elsewhere.
        unmoved = Watching(self._live, self._runner, lambda latest: latest.version == tree.version)
        with suppress(Overtaken, OutOfTime):
            await self._runner.wait(ended, limit, unmoved)
        for run_id in [run_id for run_id, future in self.busy.items() if future.done()]:
            self.busy.pop(run_id).result()
        return None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.busy:
            self._runner.abandon()
        for future in self.busy.values():
            with suppress(Exception, Abandoned):  # The error that ended the driver is the one to raise.
                await self._runner.wait(future, None, _NoWatch())


def _is_alone(job: Job) -> bool:
    """Whether nothing else in the tree can be at work beside this job. Then it needs no thread or task."""
    present = job.tree.present
    return all(present[above.id].jobs == 1 for above in job.tree.ancestors(job.run))


class _NoWatch:
    def __call__(self) -> None:
        pass

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return nullcontext()
