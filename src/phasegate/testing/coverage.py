"""Which codes were reported in which states."""

from __future__ import annotations

import functools
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from attrs import frozen

from phasegate.analysis.explorer import Explorer
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine, machine_from_text
from phasegate.runtime.live import LiveRun
from phasegate.text.phrases import one_line

Cell = tuple[str, str]
Counts = dict[str, list[tuple[str, str, int]]]
"""Each state, code and count, by the machine's text: plain data, for another process."""


def percent(taken: int, total: int) -> str:
    """Rounded down, so that only all of them reads as 100%."""
    return f"{1000 * taken // total / 10:g}%"


@frozen
class Table:
    title: str
    states: tuple[str, ...]
    counts: Counter[Cell]
    unreachable: frozenset[str]

    @property
    def total(self) -> int:
        return len(Code) * (len(self.states) - len(self.unreachable))

    @property
    def taken(self) -> int:
        return len(self.counts)

    def lines(self) -> Iterator[str]:
        width = max(map(len, ("state", *self.states)))
        yield f"{self.title}: {self.taken} of {self.total} cells, {percent(self.taken, self.total)}"
        yield f"  {'state':<{width}}  {'  '.join(Code)}"
        for state in self.states:
            cells = "  ".join(f"{self.counts[state, code] or 'missed':>7}" for code in Code)
            yield f"  {state:<{width}}  {'no run can reach it' if state in self.unreachable else cells}"


class Coverage:
    def __init__(self) -> None:
        self._counts: dict[Machine, Counter[Cell]] = defaultdict(Counter)
        self._lock = threading.Lock()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Count every run of this process. `LiveRun` is wrapped only meanwhile, so it needs no switch of its own."""
        create, apply = LiveRun.__init__, LiveRun.apply

        @functools.wraps(create)
        def created(live: LiveRun, *arguments: Any, **options: Any) -> None:
            create(live, *arguments, **options)
            self.add(live.machine, ())

        @functools.wraps(apply)
        def applied(live: LiveRun, *arguments: Any, **options: Any) -> list[Entry]:
            entries = apply(live, *arguments, **options)
            self.add(live.machine, entries)
            return entries

        with mock.patch.multiple(LiveRun, __init__=created, apply=applied):
            yield

    def add(self, machine: Machine, entries: Iterable[Entry]) -> None:
        # A FAILURE that the engine writes, for a fault or an overruled claim, need not follow the FAILURE cell.
        reports = (entry for entry in entries if entry.steps and not (entry.claim or entry.withheld))
        with self._lock:
            self._counts[machine].update((str(entry.source), str(entry.code)) for entry in reports)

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
        unreachable = machine.states.keys() - {state for state, _ in counts}
        if unreachable:
            unreachable -= {place.state for place in Explorer(machine).arrivals}
        title = one_line(machine.name) + (f" ({machine.digest[:8]})" if shares_name else "")
        return Table(title, tuple(machine.states), counts, frozenset(unreachable))
