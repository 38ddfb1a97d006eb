"""Read a task's history from the end of its run's trail.

A restored run lacks the entries from before its snapshot, so the snapshot carries their part of the history. Each
step is one JSON text there, which a run that never reads its history passes on without parsing.
"""

import json

from phasegate.contract.exceptions import StoreError
from phasegate.contract.history import PastStep, begins_history, past_steps
from phasegate.contract.trail import Entry
from phasegate.storage.backend import Backend
from phasegate.storage.codec import from_data, to_data
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_FIRST_STRETCH = 32


def read_history(backend: Backend, tree: Tree, run: Node, seq: int) -> tuple[PastStep, ...]:
    """The history as it was after the entry `seq`."""
    carried, steps = _parts(backend, tree, run, seq)
    if carried is None:
        raise StoreError(
            f"This copy of the run {run.id} came without the earlier outcomes of its task.",
            "In LangGraph, give `build_graph` `history=True`. On Temporal, read `step.history` in a handler. "
            "A snapshot without it has it again from the next task.",
        )
    try:
        return (*(from_data(json.loads(text), PastStep) for text in carried), *steps)
    except ValueError as error:
        raise StoreError("The history in the run's snapshot is damaged.", "Restore an earlier one.") from error


def carried_history(backend: Backend, tree: Tree, run: Node) -> tuple[str, ...] | None:
    """The history for a snapshot to carry. None if it is not known, or if no step is left to read it."""
    carried, steps = (None, []) if run.is_over else _parts(backend, tree, run, run.position.seq)
    return None if carried is None else (*carried, *(json.dumps(to_data(step)) for step in steps))


def _parts(backend: Backend, tree: Tree, run: Node, seq: int) -> tuple[tuple[str, ...] | None, list[PastStep]]:
    """What still counts of the history that the run was restored with, and the steps that its trail has."""
    stretch = _FIRST_STRETCH
    while True:
        after = max(seq - stretch, 0)
        entries: list[Entry] = [entry for entry in backend.entries(tree, run, after) if entry.seq <= seq]
        if any(map(begins_history, entries)):
            return (), past_steps(entries)
        if len(entries) < stretch:
            return () if run.position.step == 1 else run.history, past_steps(entries)
        stretch *= 4
