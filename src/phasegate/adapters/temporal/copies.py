"""A tree's trail a page at a time, and the copy of a run that a client makes from what its workflow answered."""

from collections.abc import Mapping
from typing import Any

from attrs import Factory, define, evolve

from phasegate.adapters.temporal.messages import Page, Standing
from phasegate.analysis.tree import levels
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS, Machine, machine_from_text
from phasegate.engine.metrics import results_in
from phasegate.runtime.live import LiveTree
from phasegate.storage.memory import MemoryBackend
from phasegate.storage.snapshot import nodes_from
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


@define
class Trail:
    """Some or all of a tree's entries, in the order in which they were made, and what they name."""

    entries: list[Entry] = Factory(list)
    machines: dict[str, Machine] = Factory(dict)
    """The root's machines and those nested in them, by digest."""
    children: dict[str, tuple[str, Mapping[str, Any]]] = Factory(dict)
    """Each child's machine's digest, and its data as its last entry left it."""

    def add(self, page: Page) -> None:
        self.entries += page.entries
        for text, name in page.machines:
            self.learn(machine_from_text(text, name))
        self.children |= {data["position"]["run_id"]: (digest, data) for digest, data in page.children}

    def learn(self, machine: Machine) -> None:
        self.machines |= {level.digest: level for _, level in levels(machine)}

    def with_results(self, run: Node) -> Node:
        """A step after the last task is told what each achieved, which only the whole trail has."""
        return evolve(run, results=results_in(entry for entry in self.entries if entry.run_id == run.id))


def copy_of(standing: Standing, trail: Trail | None = None) -> LiveTree:
    """The tree in memory, with as much of its trail and of its earlier children as `trail` has.

    It starts no command, and whatever is done to it stays here.
    """
    saved = evolve(standing.run, brief=evolve(standing.run.brief, checked=())).tree()
    (trail := trail or Trail()).learn(saved.root.machine)
    runs, order = dict(saved.nodes), list(dict.fromkeys(entry.run_id for entry in trail.entries))
    for run_id in order:
        if run_id in trail.children and run_id not in runs:
            digest, data = trail.children[run_id]
            link = data["brief"]["link"]
            parent = runs.get(run_id.removesuffix(f"/{link['step']}/{link['name']}"))
            if parent and digest in trail.machines:
                runs[run_id] = next(nodes_from(data, trail.machines[digest], parent))
    places = {run_id: place for place, run_id in enumerate(order)}
    in_order = sorted(runs.values(), key=lambda run: (run.id.count("/"), places.get(run.id, -1)))
    tree = Tree(saved.root_id, version=saved.version, handled=saved.handled, rules=saved.rules, dry=True)
    tree = tree.with_nodes(in_order)
    backend = MemoryBackend(trail.machines.values())
    backend.take_in(tree, trail.entries, is_driven=standing.busy and tree.root.state not in STOPS)
    live = LiveTree(backend, tree)
    live.is_passive = True
    return live
