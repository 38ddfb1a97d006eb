"""The commits that are on their way to a backlog's branch, each made on top of the one ahead of it.

All are verified at once, on the guess that those ahead will pass, and they land in order. When one leaves without
landing, those behind it hold its change, so they are *void* and must be made again.

The queue is kept in the driver's memory. A crash loses only the verifying that was under way, since nothing is taken
on trust from it: the branch moves only from the very commit that a landing was made on.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from attrs import define

from phasegate.evidence.waiting import raise_if_ended
from phasegate.system.changes import POLL

_changed = threading.Condition()


@define(eq=False)
class Ticket:
    """One landing's place in the queue."""

    ahead: tuple["Ticket", ...]
    """Those that were in the queue when it joined."""
    commit: str = ""
    has_landed: bool = False
    has_left: bool = False
    is_void: bool = False

    def wait_for_those_ahead(self) -> None:
        while True:
            with _changed:
                is_first = _changed.wait_for(lambda: all(ticket.has_left for ticket in self.ahead), POLL)
            raise_if_ended()
            if is_first:
                return


class _Queue(list[Ticket]):
    """A plain list cannot be referred to weakly."""


_queues: WeakValueDictionary[Path, _Queue] = WeakValueDictionary()


@contextmanager
def queued(backlog: Path) -> Iterator[Ticket]:
    """Join the end of the queue of the backlog that has this folder.

    The caller holds `Clone.branch_lock` until it has given the ticket its commit, or has left.
    """
    with _changed:
        queue = _queues.setdefault(backlog, _Queue())
        queue.append(ticket := Ticket(tuple(queue)))
    try:
        yield ticket
    finally:
        with _changed:
            if not ticket.is_void:
                at = queue.index(ticket)
                for behind in () if ticket.has_landed else queue[at + 1 :]:
                    behind.is_void = True
                queue[:] = [other for other in queue if not (other is ticket or other.is_void)]
            ticket.has_left, ticket.ahead = True, ()  # Or each would keep all before it in memory.
            _changed.notify_all()
