"""Write a change to a tree. It costs the same however long the run is, and however many tasks it has."""

from phasegate.contract.ledger import Ledger
from phasegate.engine.handoff import Handoff
from phasegate.storage.backend import require_latest
from phasegate.storage.codec import to_data
from phasegate.storage.sql import rows
from phasegate.storage.sql.database import Connection
from phasegate.storage.sql.reading import VERSION
from phasegate.storage.sql.tables import child_key
from phasegate.text.json_data import dumps
from phasegate.tree.change import Change, Commit
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_APPEND = f"INSERT INTO trail (run, place, {', '.join(rows.COLUMNS)}, hash) VALUES (?, ?, {'?, ' * len(rows.COLUMNS)}?)"
_ADD_RUN = "INSERT INTO runs (id, started, brief) VALUES (?, ?, ?) RETURNING number"
_SET_ERROR = "INSERT INTO errors VALUES (?, ?, ?) ON CONFLICT (run, number) DO UPDATE SET entry = excluded.entry"
_MOVE = "UPDATE heads SET (seq, hash, state, updated, machine, position) = (?, ?, ?, ?, ?, ?) WHERE run = ?"


def write(connection: Connection, change: Change) -> None:
    """Call it in a transaction."""
    tree, place = change.tree, change.version_before
    root, started, version = connection.execute(VERSION, (tree.root_id,)).fetchone() or (0, None, None)
    require_latest(change, version if change.is_a_start or started == tree.started else None)
    for commit in change.commits:
        run = commit.after
        number = _number_of(connection, root, run) if commit.before else _create(connection, root, tree, commit)
        root = root or number
        _append(connection, number, place, commit)
        place += len(commit.entries)
        if run.parent:
            connection.execute("UPDATE children SET version = ? WHERE run = ?", (place, number))
    for notice in change.notices:
        connection.execute("INSERT INTO notices (root, notice) VALUES (?, ?)", (root, dumps(to_data(notice))))


def _number_of(connection: Connection, root: int, run: Node) -> int:
    query = "SELECT run FROM children WHERE id = ? AND +root = ?"
    return int(connection.execute(query, (run.id, root)).fetchone()[0]) if run.parent else root


def _create(connection: Connection, root: int, tree: Tree, first: Commit) -> int:
    run, brief = first.after, dumps(to_data(tree.own_assignment(first.after)))
    parent = _number_of(connection, root, tree[run.parent]) if run.parent else 0
    key = child_key(parent, run.link.step, run.link.name) if run.parent else run.id
    started = first.entries[0].at if run.parent else tree.started  # A fork's first entries are older than it is.
    [(added,)] = connection.execute(_ADD_RUN, (key, started, brief))
    number, seed = int(added), rows.first_hash(run.id, brief, run.tasks)
    connection.execute("""INSERT INTO heads VALUES (?, 0, ?, '', 0, '', '{"entries": {}}')""", (number, seed))
    for name, value in run.assignment.tags.items():
        connection.execute("INSERT INTO tags VALUES (?, ?, ?)", (number, name, value))
    if run.parent:
        row = number, run.id, parent, run.link.step, root
        connection.execute("INSERT INTO children VALUES (?, ?, ?, ?, ?, 0)", row)
    return number


def _append(connection: Connection, number: int, place: int, commit: Commit) -> None:
    before, run, position = commit.before, commit.after, commit.after.position
    last, text = connection.execute("SELECT hash, position FROM heads WHERE run = ?", (number,)).fetchone()
    for own_place, row in enumerate(map(rows.row_of, commit.entries), place + 1):
        last = rows.chained(last, row)
        connection.execute(_APPEND, (number, own_place, *row, last))
    text = rows.position_text(position, commit.entries, before.position.handoff if before else Handoff(), text)
    connection.execute(_MOVE, (position.seq, last, run.state, commit.entries[-1].at, run.machine.digest, text, number))
    if position.ledger is not (ledger := before.position.ledger if before else Ledger()):
        for index, error in position.ledger.entries.changed_since(ledger.entries):
            connection.execute(_SET_ERROR, (number, index, dumps(to_data(error))))
    for index, task in enumerate(() if before and before.tasks else run.tasks, 1):
        connection.execute("INSERT INTO tasks VALUES (?, ?, ?)", (number, index, dumps(to_data(task))))
    if not before or before.machine != run.machine:
        definition = run.machine.digest, run.machine.name, run.machine.text
        connection.execute("INSERT INTO machines VALUES (?, ?, ?) ON CONFLICT DO NOTHING", definition)
