"""Prove a stored trail: check its hashes, and decide every step again without running anything."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter

from attrs import evolve, frozen

from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.outcomes import Success
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import STOPS, Machine
from phasegate.engine import budgets, decide
from phasegate.engine.position import Position
from phasegate.engine.recorded import event_of
from phasegate.storage.sqlite_journal import BrokenChain, RunDamaged, SqliteJournal
from phasegate.storage.store import Store, database_of

# A reason's wording may change between releases; these may not.
_COUNTED = ("step", "attempt", "task", "streak", "stalls", "steps", "interrupted", "stop_code")
_decided = attrgetter("kind", "source", "code", "target", "rule", "wait")


@frozen
class Finding:
    kind: str
    """`damage` or `difference`."""
    seq: int | None
    message: str


@frozen
class Replay:
    entries: int
    finding: Finding | None = None


class _Found(Exception):
    def __init__(self, kind: str, seq: int | None, message: str) -> None:
        self.finding = Finding(kind, seq, message)


def replay(store: Store, run_id: str, machine: Machine | None = None) -> Replay:
    """With `machine`, a sound trail is also decided by that machine, to find the first difference."""
    trail: list[Entry] = []
    try:
        journal = SqliteJournal.find(database_of(store), run_id)
        with journal.reading():
            tasks = journal.tasks()
            trail = list(journal.checked_entries())
            current, position = journal.load()
        replayed = decide_again(trail, journal.machine)
        planned = _planned(trail)
        if _essence(replayed) != _essence(position) or (not trail[0].tasks and tasks != planned):
            raise _Found("damage", None, "The stored position or tasks are not those that the trail leads to.")
        if {position.handoff.note, *position.handoff.notes} - {None, *(entry.note for entry in trail)}:
            raise _Found("damage", None, "The stored position has a note that is not in the trail.")
        if current.digest != [entry.machine for entry in trail if entry.machine][-1]:
            raise _Found("damage", None, "The run's machine is not the one that the trail records.")
        if machine:
            decide_again(trail, lambda _: machine, strict=False)
    except RunDamaged as error:
        return Replay(len(trail), Finding("damage", None, error.message))
    except BrokenChain as broken:
        return Replay(len(trail), Finding("damage", broken.seq, broken.message))
    except _Found as found:
        return Replay(len(trail), found.finding)
    return Replay(len(trail))


def _planned(trail: Sequence[Entry]) -> tuple[str, ...]:
    """The tasks of the SUCCESS that entered the controller."""
    for entry in trail:
        if isinstance(entry.outcome, Success) and entry.outcome.tasks and entry.target not in STOPS:
            return entry.outcome.tasks
    return ()


def decide_again(trail: Sequence[Entry], machines: Callable[[str], Machine], *, strict: bool = True) -> Position:
    """The position that a whole trail leads to. `strict` also compares the counters."""
    first, kind = trail[0], "damage" if strict else "difference"
    machine, index = machines(first.machine or ""), 0
    position: Position | None = None
    while position is None or index < len(trail):
        entry = trail[index]
        if position and entry.kind is Kind.TRANSITION and entry.rule in budgets.RULES:
            raise _Found(kind, entry.seq, f"{_recorded(entry)}, and {machine.name} goes on.")
        try:
            if position is None:
                position, fresh = decide.start(machine, first.run_id, first.tasks or 0, first.at)
            else:
                machine = machines(entry.machine) if entry.machine else machine
                position, fresh = decide.decide(machine, position, event_of(entry), entry.at)
        except RunDamaged:
            raise
        except PhasegateError as error:
            raise _Found(
                kind, entry.seq, f"{_recorded(entry)}, which {machine.name} refuses. {error.message}"
            ) from None
        for mine in fresh:
            recorded = trail[index] if index < len(trail) else None
            if recorded is None or _decided(recorded) != _decided(mine):
                had = _recorded(recorded) if recorded else f"The trail ends at entry {index}"
                why = f" {mine.reason}" if mine.reason else ""
                raise _Found(kind, mine.seq, f"{had}, and {machine.name} decides {_described(mine)}.{why}")
            if strict and (wrong := [n for n in _COUNTED if getattr(recorded, n) != getattr(mine, n)]):
                raise _Found(kind, mine.seq, f"Entry {mine.seq} has the wrong {' and '.join(wrong)}.")
            index += 1
    return position


def _recorded(entry: Entry) -> str:
    return f"Entry {entry.seq}{f' (step {entry.step})' if entry.step else ''} records {_described(entry)}"


def _described(entry: Entry) -> str:
    if entry.kind is Kind.START:
        return f"a start in {entry.target}"
    move = f" -> {entry.target} by rule {entry.rule}" if entry.target else ""
    return f"{entry.source} {entry.code or entry.kind}{move}{f' after {entry.wait:g}s' if entry.wait else ''}"


def _essence(at: Position) -> tuple[object, ...]:
    """A position without the sentences that the engine wrote."""
    stop = at.stop and (at.stop.error.error_code, at.stop.exit_code, at.stop.resumes_in)
    errors = [(e.error_code, bool(e.latest) and e.severity, e.strikes, e.occurrences) for e in at.ledger.entries]
    handoff = evolve(at.handoff, last=None, failures={}, note=None, notes=()), list(at.handoff.failures)
    return (
        at.state,
        at.seq,
        at.step,
        at.counters,
        at.plan,
        at.attempts,
        at.visited,
        budgets.Spending.of(at),
        at.cwd,
        stop,
        errors,
        handoff,
    )
