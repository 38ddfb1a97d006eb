"""Keep track of which of a backlog's gates are running, so that one can be run again with none beside it.

Tasks share the machine's ports, databases and processors, so a gate can fail only because another was running. All of
a backlog's tasks are driven by one process, so this is kept in memory.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakValueDictionary

from attrs import define

from phasegate.execution.attempt import Attempt
from phasegate.system.changes import POLL

T = TypeVar("T")


@define(eq=False)
class Turn:
    """One run of a gate."""

    place: object
    is_alone: bool
    is_running: bool = False
    had_company: bool = False
    """Whether another task's gate ran beside it at any time."""


class _Turns(list[Turn]):
    """Those that are running or waiting, in the order in which they were asked for."""

    def may_run(self, turn: Turn) -> bool:
        earlier = self[: self.index(turn)]
        return not (earlier if turn.is_alone else any(other.is_alone for other in earlier))


_changed = threading.Condition()
_of_backlog: WeakValueDictionary[object, _Turns] = WeakValueDictionary()


@contextmanager
def gate_turn(attempt: Attempt, *, alone: bool = False) -> Iterator[Turn]:
    """Wait until a gate may run. One that is to be `alone` waits for all before it, and holds up all after it."""
    context = attempt.context
    turn = Turn(context.clone, alone)
    if not (context.clone and context.root_folder):
        yield turn
        return
    with _changed:
        turns = _of_backlog.setdefault(context.root_folder.logs, _Turns())
        turns.append(turn)
    try:
        while not _start(turns, turn):
            attempt.watch()
        yield turn
    finally:
        with _changed:
            turns.remove(turn)
            _changed.notify_all()


def _start(turns: _Turns, turn: Turn) -> bool:
    with _changed:
        turn.is_running = _changed.wait_for(lambda: turns.may_run(turn), POLL)
        for other in turns if turn.is_running else ():
            if other.is_running and other.place != turn.place:
                other.had_company = turn.had_company = True
        return turn.is_running


def run_gate(attempt: Attempt, run: Callable[[], T], is_red: Callable[[T], bool]) -> T:
    """Run a state's gate. If it is red, and another task's was running beside it, run it once more and alone."""
    with gate_turn(attempt) as turn:
        first = run()
    if not (turn.had_company and is_red(first)):
        return first
    with gate_turn(attempt, alone=True):
        return run()
