"""A client's copy of a run, made from what its workflow answered. Whatever is done to the copy stays here."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import Factory, define, evolve

from phasegate.adapters.temporal.messages import Page, Standing
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS, Machine, machine_from_text
from phasegate.runtime.live import LiveRun
from phasegate.storage.journal import KeptRun, MemoryJournal
from phasegate.storage.snapshot import Snapshot, snapshot_from


@define
class Trail:
    """Some or all of a tree's entries, in the order in which they were made, and what they name."""

    entries: list[Entry] = Factory(list)
    machines: dict[str, Machine] = Factory(dict)
    """The root's machines and those nested in them, by digest."""
    children: dict[str, tuple[str, Snapshot]] = Factory(dict)
    """Each child as its last entry left it, with its machine's digest."""

    def add(self, page: Page) -> None:
        self.entries += page.entries
        for text, name in page.machines:
            self.learn(machine_from_text(text, name))
        for digest, data in page.children:
            child = snapshot_from(data)
            self.children[child.position.run_id] = digest, child

    def learn(self, machine: Machine) -> None:
        self.machines[machine.digest] = machine
        for delegation in machine.delegations.values():
            for nested in delegation.machines.values():
                self.learn(nested)


def copy_of(standing: Standing, trail: Trail | None = None) -> LiveRun:
    """The root in memory, with as much of its trail and of its earlier children as `trail` has."""
    saved, machine = standing.run, machine_from_text(standing.run.machine, standing.run.name)
    (trail := trail or Trail()).learn(machine)
    unchecked = evolve(saved, brief=evolve(saved.brief, checked=()))
    root = unchecked.live(fill=lambda journal: _fill(dict(_journals(journal)), trail))
    root.began = root.driven = standing.busy and root.position.state not in STOPS
    root.passive = True
    return root


def _journals(journal: object) -> Iterator[tuple[str, MemoryJournal]]:
    assert isinstance(journal, MemoryJournal)
    yield journal.position.run_id, journal
    for child in journal.started:
        yield from _journals(child.journal)


def _fill(journals: dict[str, MemoryJournal], trail: Trail) -> None:
    order = {run_id: number for number, run_id in enumerate(dict.fromkeys(entry.run_id for entry in trail.entries))}
    for run_id in sorted(order.keys() & trail.children.keys() - journals.keys(), key=len):
        digest, child = trail.children[run_id]
        link = child.assignment.link
        parent = link and journals.get(run_id.removesuffix(f"/{link.step}/{link.name}"))
        if parent and digest in trail.machines:
            journals[run_id] = MemoryJournal(trail.machines[digest], child.position, child.tasks)
            parent.started.append(KeptRun(run_id, child.assignment, journals[run_id], tally=child.tally))
    for entry in trail.entries:
        if journal := journals.get(entry.run_id):
            journal.trail.append(entry)
    for journal in journals.values():
        journal.started.sort(key=lambda child: order.get(child.id, -1))
