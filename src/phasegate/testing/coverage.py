"""Which codes were reported in which states, which targets they picked, and which rows each join took."""

import functools
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from unittest import mock

from attrs import frozen

from phasegate.analysis.edges import JOINED
from phasegate.analysis.explorer import Explorer
from phasegate.analysis.tree import levels
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Entry
from phasegate.definition.machine import COMPLETED, ESCALATED, FAILED, HALTED, Machine, State, machine_from_text
from phasegate.engine.rules import CHILD_STOPPED
from phasegate.runtime.live import LiveTree
from phasegate.text.phrases import one_line
from phasegate.tree.change import Change, Commit
from phasegate.tree.tree import Tree

Cell = tuple[str, str]
"""A state's path, and a code or a row of its join. A code with several targets is a cell for each: `FAILURE WORK`."""
Counts = dict[str, list[tuple[str, str, int]]]
"""Each cell with its count, by the text of the root's machine: plain data, for another process."""

_ROWS = {COMPLETED: "join SUCCESS", FAILED: "join FAILURE", ESCALATED: "join ESCALATED", HALTED: "join HALTED"}
"""The row of a join that each stop of a child gives."""

_watched = ContextVar("watched", default=True)


@contextmanager
def unwatched() -> Iterator[None]:
    """Leave out the runs that are played meanwhile, which are no test's."""
    token = _watched.set(False)
    try:
        yield
    finally:
        _watched.reset(token)


def percent(taken: int, total: int) -> str:
    """Rounded down, so that only all of them reads as 100%."""
    return f"{1000 * taken // total / 10:g}%"


@frozen
class Table:
    title: str
    states: tuple[str, ...]
    joins: tuple[str, ...]
    counts: Counter[Cell]
    cells: frozenset[Cell]
    """The cells that a run can reach."""

    @property
    def total(self) -> int:
        return len(self.cells)

    @property
    def taken(self) -> int:
        return len(self.counts)

    def lines(self) -> Iterator[str]:
        yield f"{self.title}: {self.taken} of {self.total} cells, {percent(self.taken, self.total)}"
        yield from self._block("state", self.states, {code: code for code in Code})
        if self.joins:
            yield from self._block("join", self.joins, {row.removeprefix("join "): row for row in _ROWS.values()})

    def _block(self, heading: str, paths: Iterable[str], columns: Mapping[str, str]) -> Iterator[str]:
        targets = defaultdict(set)
        for path, key in self.cells:
            if (target := key.partition(" ")[2]) and key not in _ROWS.values():
                targets[path].add(target)
        labels = (f"  to {target}" for names in targets.values() for target in names)
        width = max(map(len, ("state", *self.states, *self.joins, *labels)))
        yield f"  {heading:<{width}}  {'  '.join(f'{name:>7}' for name in columns)}"
        for path in paths:
            is_reached = targets[path] or any((path, key) in self.cells for key in columns.values())
            yield f"  {path:<{width}}  {self._row(path, columns) if is_reached else 'no run can reach it'}"
            for target in sorted(targets[path]):
                picking = {name: f"{key} {target}" for name, key in columns.items()}
                yield f"  {f'  to {target}':<{width}}  {self._row(path, picking)}"

    def _row(self, path: str, columns: Mapping[str, str]) -> str:
        shown = {name: self.counts[path, key] or "missed" for name, key in columns.items() if (path, key) in self.cells}
        return "  ".join(f"{shown.get(name, '-'):>{max(len(name), 7)}}" for name in columns)


class Coverage:
    def __init__(self) -> None:
        self._counts: dict[Machine, Counter[Cell]] = defaultdict(Counter)
        self._lock = threading.Lock()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Count every run of this process. `LiveTree` is wrapped only meanwhile, so it needs no switch of its own."""
        create, take_up = LiveTree.__init__, LiveTree.take_up

        @functools.wraps(create)
        def created(live: LiveTree, *arguments: Any, **options: Any) -> None:
            create(live, *arguments, **options)
            self.add(live.tree, ())

        @functools.wraps(take_up)
        def taken_up(live: LiveTree, change: Change) -> None:
            take_up(live, change)
            self.add(change.tree, change.commits)

        with mock.patch.multiple(LiveTree, __init__=created, take_up=taken_up):
            yield

    def add(self, tree: Tree, commits: Iterable[Commit]) -> None:
        """A child's cells count for its root's machine, under their paths."""
        if _watched.get():
            moves = ((commit.after, entry) for commit in commits for entry in commit.entries)
            cells = [(run.path_of(str(e.source)), column) for run, e in moves if (column := _column(run.machine, e))]
            with self._lock:
                self._counts[tree.root.machine].update(cells)

    def export(self) -> Counts:
        return {m.text: [(*cell, count) for cell, count in counts.items()] for m, counts in self._counts.items()}

    def merge(self, exported: Counts) -> None:
        for text, counts in exported.items():
            self._counts[machine_from_text(text)].update({(state, code): count for state, code, count in counts})

    def tables(self, only: Iterable[Machine] = ()) -> list[Table]:
        """A table for each of these machines or, with none given, for each that had a run."""
        machines = sorted(set(only) or self._counts, key=lambda machine: (machine.name, machine.digest))
        names = Counter(machine.name for machine in machines)
        return [self._table(machine, shares_name=names[machine.name] > 1) for machine in machines]

    def _table(self, machine: Machine, *, shares_name: bool) -> Table:
        counts = self._counts[machine]
        title = one_line(machine.name) + (f" ({machine.digest[:8]})" if shares_name else "")
        tree = [(own, prefix + name, state) for prefix, own in levels(machine) for name, state in own.states.items()]
        states = tuple(path for _, path, state in tree if not state.delegation)
        joins = tuple(path for _, path, state in tree if state.delegation)
        reported = {path for path, column in counts if column not in _ROWS.values()}
        working = (
            _cells_of(own, path, state) for own, path, state in tree if path in reported and not state.delegation
        )
        cells = {*counts, *(cell for own in working for cell in own)}
        if joins or not reported.issuperset(states):
            cells |= set(_reachable_cells(Explorer(machine), ""))
        return Table(title, states, joins, counts, frozenset(cells))


def _column(machine: Machine, entry: Entry) -> str | None:
    # A FAILURE that the engine writes, for a fault or an overruled claim, need not follow the FAILURE cell.
    is_report = entry.steps and not (entry.claim or entry.withheld)
    if entry.rule == CHILD_STOPPED:
        return _ROWS[str(entry.target)]
    if entry.source in machine.delegations:
        return f"join {entry.code}" if is_report and entry.code in JOINED else None
    if not (is_report and entry.source and entry.outcome):
        return None
    state, code = machine.states[entry.source], entry.outcome.code
    return _key(machine, state, code, state.target(code, entry.outcome.return_to))


def _key(machine: Machine, state: State, code: Code, target: str) -> str:
    """A target is a cell of its own, unless a limit of 1 keeps every run from going there."""
    limits = machine.limits
    is_cut_off = {Code.FAILURE: limits.failures, Code.TIMEOUT: limits.timeouts}.get(code) == 1
    is_cut_off |= limits.steps == 1 and target in machine.states and code is not Code.MISSING
    return f"{code} {target}" if len(state.on[code]) > 1 and not is_cut_off else str(code)


def _cells_of(machine: Machine, path: str, state: State) -> Iterator[Cell]:
    return ((path, _key(machine, state, code, target)) for code in Code for target in state.on[code])


def _reachable_cells(explorer: Explorer, prefix: str) -> Iterator[Cell]:
    for state in {place.state for place in explorer.arrivals}:
        path, how = prefix + state, explorer.machine.delegations.get(state)
        if how is None:
            yield from _cells_of(explorer.machine, path, explorer.machine.states[state])
            continue
        yield from ((path, _ROWS[stop]) for stop in explorer.rows(state))
        for key, child in explorer.children[state].items():
            yield from _reachable_cells(child, how.prefix(path, key))
