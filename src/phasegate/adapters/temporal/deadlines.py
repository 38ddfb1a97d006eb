"""The deadlines of a tree's manual steps, as the root's workflow keeps them."""

from temporalio import workflow

from phasegate.adapters.temporal.held_tree import HeldTree
from phasegate.tree.deadlines import deadlines, too_late, unanswered
from phasegate.tree.node import Node

_SHORTEST, _LONGEST = 0.001, 365 * 86_400
"""The seconds that a timer is set for. After the longest, another is set."""


class Deadlines:
    def __init__(self, held: HeldTree) -> None:
        self._held, self._are_kept = held, False

    def expire_one(self) -> bool:
        """End a step whose deadline has passed. False if there is none."""
        for run, at in self._pending().items():
            if at <= workflow.time():
                self._held.commit(run.id, unanswered(run, at))
                return True
        return False

    def next_wait(self) -> float | None:
        """The seconds until one may pass."""
        first = min(self._pending().values(), default=None)
        return None if first is None else min(max(first - workflow.time(), _SHORTEST), _LONGEST)

    def refuse_if_late(self, run: Node, update_id: str) -> None:
        """An answer can get here ahead of the timer, or find none. Then it ends the step itself."""
        at = deadlines(self._held.tree).get(run)
        if at is not None and at <= workflow.time() and self._keep_from(update_id):
            self._held.commit(run.id, unanswered(run, at))
            raise too_late(run.id)

    def _pending(self) -> dict[Node, float]:
        found = deadlines(self._held.tree)
        return found if found and self._keep_from(self._held.tree.version) else {}

    def _keep_from(self, moment: object) -> bool:
        """False while it replays what a release with no deadlines did.

        Temporal gives one answer for a patch's name throughout an execution. So each moment has its own name, and a run
        that such a release began has deadlines from its first new move or late answer.
        """
        self._are_kept = self._are_kept or workflow.patched(f"deadlines-from-{moment}")
        return self._are_kept
