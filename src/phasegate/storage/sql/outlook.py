"""What a root's row of `heads` says of its whole tree, so that neither a list nor a worker has to open any run.

- `version` is the tree's.
- `waiting` is 1 while the run, or one below it, waits for a person.
- `due` is when a worker should look at the run, or NULL if only a person can move it. It is never late. A commit cannot
  cheaply tell when a deadline or a retry comes, so it writes 0, and the worker that looks puts the time off.
- `refusal` is why a worker could not do the run.

Each commit writes all four afresh. What a worker writes holds only for the version that it looked at.
"""

import math
import time
from contextlib import suppress

from attrs import evolve

from phasegate.definition.machine import CANCELLED, COMPLETED, STOPS
from phasegate.storage.backend import OpenRun, RunDamaged
from phasegate.storage.sql.database import Database
from phasegate.storage.sql.reading import read_tree
from phasegate.storage.sql.tables import IS_ROOT
from phasegate.text.phrases import printable
from phasegate.tree.schedule import must_scan, waiting
from phasegate.tree.tree import Tree

SET = "UPDATE heads SET (version, waiting, due, refusal) = (?, ?, ?, NULL) WHERE run = ?"

_AS_SEEN = "run = (SELECT number FROM runs WHERE id = :id AND started = :started) AND version = :version"
_STOPS = ", ".join(f"'{stop}'" for stop in sorted(STOPS))


def outlook_of(tree: Tree) -> tuple[int, int | None]:
    """The tree's `waiting` and `due`, whichever handlers its present driver has."""
    root, is_waiting = tree.root, bool(waiting(evolve(tree, handled=()) if tree.handled else tree, tree.root))
    if root.state in STOPS:
        return int(is_waiting), None
    rests = is_waiting and not (tree.present or must_scan(tree, root) or root.machine.states[root.state].timeout)
    return int(is_waiting), None if rests else 0


def fill_in(database: Database) -> None:
    """Give their outlooks to the runs of a store that had none."""
    query = f"""
        SELECT number, id, version FROM runs JOIN heads ON run = number
        WHERE {IS_ROOT} AND state NOT IN ('{COMPLETED}', '{CANCELLED}')
    """
    for number, run_id, version in database.rows(query):
        with suppress(RunDamaged):  # It must not keep the others shut.
            tree = Tree(run_id).with_nodes(read_tree(database, run_id, [number]).nodes())
            database.rows(SET, version, *outlook_of(tree), number)


def due_runs(database: Database, machine: str, by: float, most: int, or_waiting: bool) -> list[OpenRun]:
    waits = f"UNION SELECT run FROM heads WHERE waiting = 1 AND state NOT IN ({_STOPS})" if or_waiting else ""
    query = f"""
        SELECT id, started, version, EXISTS (SELECT 1 FROM notices WHERE root = runs.number)
        FROM runs JOIN heads ON run = number JOIN machines ON digest = machine
        WHERE number IN (SELECT run FROM heads WHERE due <= ? UNION SELECT root FROM notices {waits})
        AND name = ? ORDER BY number LIMIT ?
    """
    return [OpenRun(*row) for row in database.rows(query, by, machine, most)]


def put_off(database: Database, run: OpenRun, until: float) -> None:
    """Only a run that waits for a person is put off for good. A worker with other handlers may find work in another."""
    change, unless = ("NULL", "waiting = 0") if until == math.inf else (":until", "due >= :until")
    query = f"UPDATE heads SET due = {change}, refusal = NULL WHERE {_AS_SEEN} AND due IS NOT NULL AND NOT {unless}"
    database.rows(query, **run._asdict(), until=until)


def refuse(database: Database, run: OpenRun, reason: str) -> None:
    """A run that another worker has put off meanwhile does not lack one."""
    query = f"UPDATE heads SET refusal = :why WHERE {_AS_SEEN} AND due <= :now AND coalesce(refusal, '') != :why"
    database.rows(query, **run._asdict(), why=printable(reason), now=time.time())
