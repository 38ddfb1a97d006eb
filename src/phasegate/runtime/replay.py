"""Prove a stored trail: check its hashes, and decide every step again without running anything."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from operator import attrgetter

from attrs import Factory, define, evolve, frozen

from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.outcomes import Success
from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import STOPS, Machine
from phasegate.engine import budgets, decide
from phasegate.engine.position import Position
from phasegate.engine.recorded import event_of
from phasegate.runtime.children.delegates import machine_for
from phasegate.runtime.children.join_proof import first_untrue_task, problem_with_join
from phasegate.runtime.live import LiveRun
from phasegate.runtime.run import Run
from phasegate.storage.journal import Journal, KeptRun
from phasegate.storage.sqlite_journal import BrokenChain, RunDamaged, SqliteJournal
from phasegate.storage.store import Store, database_of

# A reason's wording may change between releases; these may not.
_COUNTED = ("step", "attempt", "task", "streak", "stalls", "steps", "interrupted", "stop_code")
_decided = attrgetter("kind", "source", "code", "target", "rule", "wait")

Join = tuple[Machine, Position, Entry]
"""The machine and the position that a join was made in, and its entry."""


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
    """Prove the run and its descendants. With `machine`, it also finds where that one would first differ."""
    proof = _Proof(_prove_stored)
    opened = cache(lambda: Run.open(store, run_id)._live)
    return proof.of(lambda: proof.tree(SqliteJournal.find(database_of(store), run_id)[-1], machine, opened))


def replay_copy(live: LiveRun, followed: Mapping[str, Machine], machine: Machine | None = None) -> Replay:
    """`replay` for a run in memory with its whole trail, which has no hashes. `followed` has its machines by digest."""
    proof = _Proof(partial(_prove_copy, followed))
    return proof.of(
        lambda: proof.tree(KeptRun(live.position.run_id, live.assignment, live.journal), machine, lambda: live)
    )


@define
class _Proof:
    prove_run: Callable[[Journal, list[int]], tuple[list[Entry], list[Join]]]
    counts: list[int] = Factory(list)
    """The length of each trail that has been read."""

    def of(self, prove: Callable[[], None]) -> Replay:
        try:
            prove()
        except RunDamaged as error:
            return Replay(sum(self.counts), Finding("damage", None, error.message))
        except _Found as found:
            return Replay(sum(self.counts), found.finding)
        return Replay(sum(self.counts))

    def tree(self, kept: KeptRun, machine: Machine | None, opened: Callable[[], LiveRun]) -> None:
        """A run is opened only once its children's trails are known to be sound."""
        trail, joins = self.prove_run(kept.journal, self.counts)
        if machine:
            decide_again(trail, lambda _: machine, strict=False)
        for child in kept.journal.children(0):
            link = child.assignment.link
            its = machine_for(machine, link.state, link.name) if machine and link else None
            try:
                self.tree(child, its, cache(partial(_adopted, opened, child)))
            except _Found as found:
                finding = found.finding
                raise _Found(finding.kind, finding.seq, f"In the child run {child.id}: {finding.message}") from None
        if kept.assignment.base and (untrue := first_untrue_task(opened())):
            raise _Found("damage", untrue.seq, f"Entry {untrue.seq} has a task as done, whose run has not completed.")
        for followed, before, entry in joins:
            if problem := problem_with_join(opened(), followed, before, entry):
                raise _Found("damage", entry.seq, f"{_recorded(entry)}, and {problem}.")


def _adopted(parent: Callable[[], LiveRun], child: KeptRun) -> LiveRun:
    return parent().adopt(child)


def _prove_copy(followed: Mapping[str, Machine], journal: Journal, counts: list[int]) -> tuple[list[Entry], list[Join]]:
    position, joins = journal.load()[1], list[Join]()
    trail = list(journal.entries(0, position.seq))
    counts.append(len(trail))
    if decide_again(trail, followed.__getitem__, joins=joins).state != position.state:
        raise _Found("damage", None, "The run is not in the state that its trail leads to.")
    return trail, joins


def _prove_stored(journal: Journal, counts: list[int]) -> tuple[list[Entry], list[Join]]:
    assert isinstance(journal, SqliteJournal)
    with journal.reading():
        tasks = journal.tasks()
        try:
            trail = list(journal.checked_entries())
        except BrokenChain as broken:
            raise _Found("damage", broken.seq, broken.message) from None
        counts.append(len(trail))
        current, position = journal.load()
    joins: list[Join] = []
    replayed = decide_again(trail, journal.machine, joins=joins)
    if _essence(replayed) != _essence(position) or (not trail[0].tasks and tasks != _planned(trail)):
        raise _Found("damage", None, "The stored position or tasks are not those that the trail leads to.")
    if {position.handoff.note, *position.handoff.notes} - {None, *(entry.note for entry in trail)}:
        raise _Found("damage", None, "The stored position has a note that is not in the trail.")
    if current.digest != [entry.machine for entry in trail if entry.machine][-1]:
        raise _Found("damage", None, "The run's machine is not the one that the trail records.")
    return trail, joins


def _planned(trail: Sequence[Entry]) -> tuple[StoredTask, ...]:
    """The tasks of the SUCCESS that entered the controller."""
    for entry in trail:
        if isinstance(entry.outcome, Success) and entry.outcome.tasks and entry.target not in STOPS:
            return entry.outcome.tasks
    return ()


def decide_again(
    trail: Sequence[Entry], machines: Callable[[str], Machine], *, strict: bool = True, joins: list[Join] | None = None
) -> Position:
    """The position that a whole trail leads to. `strict` also compares the counters, and `joins` gets each join."""
    first, kind = trail[0], "damage" if strict else "difference"
    machine, index = machines(first.machine or ""), 0
    position: Position | None = None
    while position is None or index < len(trail):
        entry = trail[index]
        if position and entry.kind is Kind.TRANSITION and entry.rule in budgets.RULES:
            raise _Found(kind, entry.seq, f"{_recorded(entry)}, and {machine.name} goes on.")
        try:
            if position is None:
                position, fresh = decide.start(
                    machine, first.run_id, first.tasks or 0, first.at, first.branch, first.rules or 1
                )
            else:
                machine = machines(entry.machine) if entry.machine else machine
                if joins is not None and entry.outcome and entry.source in machine.delegations and not entry.withheld:
                    joins.append((machine, position, entry))
                position, fresh = decide.decide(
                    machine, position, event_of(entry), entry.at, entry.rules or position.rules
                )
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
    handoff = evolve(at.handoff, last=None, failures={}, note=None, notes=(), sent_back=()), list(at.handoff.failures)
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
        at.visit,
        at.files,
        stop,
        errors,
        handoff,
    )
