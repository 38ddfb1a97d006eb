"""Prove a stored trail: check its hashes, and decide every step again without running anything."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

from attrs import evolve, frozen

from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.outcomes import Outcome, Success
from phasegate.contract.tasks import Status, StoredTask
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import COMPLETED, STOPS, Machine
from phasegate.engine import budgets, decide
from phasegate.engine.entries import event_of
from phasegate.engine.position import Position
from phasegate.engine.rules import CHILD_STOPPED
from phasegate.runtime.live import LiveTree
from phasegate.storage.backend import Backend, BrokenChain, RunDamaged
from phasegate.storage.store import Store, backend_of
from phasegate.tree.children import machine_for
from phasegate.tree.delegates import Delegates
from phasegate.tree.node import Node
from phasegate.tree.totals import errors_of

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
    return replay_in(backend_of(store), run_id, machine)


def replay_in(backend: Backend, run_id: str, machine: Machine | None = None) -> Replay:
    lengths: list[int] = []
    try:
        backend.check_hashes(run_id)
        live = LiveTree(backend, backend.load(run_id))
        _prove(live, live.tree[run_id], machine, lengths)
    except BrokenChain as broken:
        whose = "" if broken.run_id == run_id else f"In the child run {broken.run_id}: "
        return Replay(0, Finding("damage", broken.seq, whose + broken.message))
    except RunDamaged as error:
        return Replay(sum(lengths), Finding("damage", None, error.message))
    except _Found as found:
        return Replay(sum(lengths), found.finding)
    return Replay(sum(lengths))


def _prove(live: LiveTree, run: Node, other: Machine | None, lengths: list[int]) -> None:
    """`lengths` gets that of each trail that is read."""
    trail, joins = list(live.entries(run)), list[Join]()
    lengths.append(len(trail))
    replayed = decide_again(trail, live.backend.machine, joins=joins)
    if live.backend.is_shared:
        _compare(run, replayed, trail)
    elif replayed.state != run.state:  # A host that keeps the run itself drops what it no longer needs of a position.
        raise _Found("damage", None, "The run is not in the state that its trail leads to.")
    if other:
        decide_again(trail, lambda _: other, strict=False)
    for child in (children := live.children(run)):
        try:
            _prove(live, child, other and machine_for(other, child.link.state, child.link.name), lengths)
        except _Found as found:
            finding = found.finding
            raise _Found(finding.kind, finding.seq, f"In the child run {child.id}: {finding.message}") from None
    completed = {child.link.name for child in children if child.state == COMPLETED}
    landed = {number for number, task in enumerate(run.task_specs(), 1) if task.id in completed}
    for entry in trail:
        if entry.status is Status.DONE and entry.task not in landed:
            raise _Found("damage", entry.seq, f"Entry {entry.seq} has a task as done, whose run has not completed.")
    for followed, before, entry in joins:
        if problem := _problem_with_join(live, evolve(run, machine=followed, position=before), entry):
            raise _Found("damage", entry.seq, f"{_recorded(entry)}, and {problem}.")


def _compare(run: Node, replayed: Position, trail: Sequence[Entry]) -> None:
    position = run.position
    if _essence(replayed) != _essence(position) or (not trail[0].tasks and tuple(run.tasks) != _planned(trail)):
        raise _Found("damage", None, "The stored position or tasks are not those that the trail leads to.")
    if {position.handoff.note, *position.handoff.notes} - {None, *(entry.note for entry in trail)}:
        raise _Found("damage", None, "The stored position has a note that is not in the trail.")
    if run.machine.digest != [entry.machine for entry in trail if entry.machine][-1]:
        raise _Found("damage", None, "The run's machine is not the one that the trail records.")


def _problem_with_join(live: LiveTree, then: Node, entry: Entry) -> str | None:
    """Check a join against the children's own trails. `then` is the run as it stood when that was made."""
    children = Delegates.of(then, live.tree.children(then), entry.rules or then.position.rules)
    tree = evolve(live.tree, present={**live.tree.present, then.id: children})
    if entry.rule == CHILD_STOPPED:
        # A child may have been resumed since, so its trail is asked, and not its position.
        stops = (own.target for child in children.started for own in live.entries(child))
        return None if entry.target in stops else f"no child run was {entry.target}"
    joined, recorded = children.verdict(partial(errors_of, tree)), entry.claim or entry.outcome
    if not isinstance(joined, Outcome) or recorded is None or _substance(joined) != _substance(recorded):
        return "its child runs come to something else"
    return None


def _substance(outcome: Outcome) -> tuple[object, ...]:
    """An outcome without the sentences that the engine wrote."""
    errors = {(report.error_code, report.severity) for report in outcome.errors}
    return outcome.code, outcome.data, errors, set(outcome.resolves)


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
                if joins and entry.kind is Kind.FORK:  # The children of the copied joins are the origin's.
                    joins.clear()
                is_report = (entry.claim or entry.outcome) and not entry.withheld
                if joins is not None and is_report and entry.source in machine.delegations:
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
