"""Write a change to a tree. It costs the same however long the run is, and however many tasks it has."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from phasegate.contract.ledger import Ledger
from phasegate.engine.handoff import Handoff
from phasegate.storage.backend import require_latest
from phasegate.storage.codec import to_data
from phasegate.storage.sql import outlook, rows
from phasegate.storage.sql.database import Connection
from phasegate.storage.sql.tables import child_key
from phasegate.text.json_data import dumps
from phasegate.tree.change import Change, Commit
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

TRAIL_COLUMNS = ("run", "place", *rows.COLUMNS, "hash")
HEAD_COLUMNS = ("seq", "hash", "state", "updated", "machine", "position", "version", "waiting", "due", "run")
Put = Callable[[Connection, Sequence[Sequence[Any]], Sequence[Any]], object]
"""Adds rows to a run's trail, and moves its head."""

_APPEND = f"INSERT INTO trail ({', '.join(TRAIL_COLUMNS)}) VALUES ({', '.join('?' * len(TRAIL_COLUMNS))})"
_ADD_RUN = "INSERT INTO runs (id, started, brief) VALUES (?, ?, ?) RETURNING number"
_SET_ERROR = "INSERT INTO errors VALUES (?, ?, ?) ON CONFLICT (run, number) DO UPDATE SET entry = excluded.entry"
_MOVE = (
    f"UPDATE heads SET ({', '.join(HEAD_COLUMNS[:-1])}, refusal) = ({'?, ' * len(HEAD_COLUMNS[:-1])}NULL) WHERE run = ?"
)
_NO_POSITION = '{"entries": {}}'


class _Head(NamedTuple):
    """What a run's next entries follow on from."""

    number: int
    hash: bytes
    position: str


def _put(connection: Connection, entries: Sequence[Sequence[Any]], head: Sequence[Any]) -> None:
    connection.executemany(_APPEND, entries)
    connection.execute(_MOVE, head)


def write(connection: Connection, change: Change, stored: Sequence[Any] | None, put: Put = _put) -> Sequence[Any]:
    """Call it in a transaction, with the root's `HEAD` as that finds it. Gives the `HEAD` that follows."""
    tree, place = change.tree, change.version_before
    root, started, version, *last = stored or (0, None, None)
    require_latest(change, version if change.is_a_start or started == tree.started else None)
    heads, ahead = {tree.root_id: _Head(root, *last)} if stored else {}, outlook.outlook_of(tree)
    for commit in change.commits:
        run = commit.after
        if commit.before:
            head = heads.get(run.id) or _head_of(connection, root, run)
        else:
            head = _create(connection, root, tree, commit)
        root = root or head.number
        heads[run.id] = _append(connection, put, head, place, commit, (0, None) if run.parent else ahead)
        place += len(commit.entries)
        if run.parent:
            connection.execute("UPDATE children SET version = ? WHERE run = ?", (place, head.number))
    if change.commits[-1].after.parent:
        connection.execute(outlook.SET, (place, *ahead, root))
    for notice in change.notices:
        connection.execute("INSERT INTO notices (root, notice) VALUES (?, ?)", (root, dumps(to_data(notice))))
    return root, tree.started, place, *heads[tree.root_id][1:]


def _head_of(connection: Connection, root: int, child: Node) -> _Head:
    query = "SELECT run, hash, position FROM children JOIN heads USING (run) WHERE id = ? AND +root = ?"
    return _Head(*connection.execute(query, (child.id, root)).fetchone())


def _create(connection: Connection, root: int, tree: Tree, first: Commit) -> _Head:
    run, brief = first.after, dumps(to_data(tree.own_assignment(first.after)))
    parent = _head_of(connection, root, tree[run.parent]).number if run.parent and run.parent != tree.root_id else root
    key = child_key(parent, run.link.step, run.link.name) if run.parent else run.id
    started = first.entries[0].at if run.parent else tree.started  # A fork's first entries are older than it is.
    [(added,)] = connection.execute(_ADD_RUN, (key, started, brief))
    number, seed = int(added), rows.first_hash(run.id, brief, run.tasks)
    connection.execute("INSERT INTO heads VALUES (?, 0, ?, '', 0, '', '', 0, 0, NULL, NULL)", (number, seed))
    for name, value in run.assignment.tags.items():
        connection.execute("INSERT INTO tags VALUES (?, ?, ?)", (number, name, value))
    if run.parent:
        row = number, run.id, parent, run.link.step, root
        connection.execute("INSERT INTO children VALUES (?, ?, ?, ?, ?, 0)", row)
    return _Head(number, seed, _NO_POSITION)


def _append(
    connection: Connection, put: Put, head: _Head, place: int, commit: Commit, ahead: tuple[int, int | None]
) -> _Head:
    before, run, position = commit.before, commit.after, commit.after.position
    (number, last, text), entries = head, []
    for own_place, row in enumerate(map(rows.row_of, commit.entries), place + 1):
        last = rows.chained(last, row)
        entries.append((number, own_place, *row, last))
    text = rows.position_text(position, commit.entries, before.position.handoff if before else Handoff(), text)
    moved = position.seq, last, run.state, commit.entries[-1].at, run.machine.digest, text, place + len(commit.entries)
    put(connection, entries, (*moved, *ahead, number))
    if position.ledger is not (ledger := before.position.ledger if before else Ledger()):
        for index, error in position.ledger.entries.changed_since(ledger.entries):
            connection.execute(_SET_ERROR, (number, index, dumps(to_data(error))))
    for index, task in enumerate(() if before and before.tasks else run.tasks, 1):
        connection.execute("INSERT INTO tasks VALUES (?, ?, ?)", (number, index, dumps(to_data(task))))
    if not before or before.machine != run.machine:
        definition = run.machine.digest, run.machine.name, run.machine.text
        connection.execute("INSERT INTO machines VALUES (?, ?, ?) ON CONFLICT DO NOTHING", definition)
    return _Head(number, last, text)
