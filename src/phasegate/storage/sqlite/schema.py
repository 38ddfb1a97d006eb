"""The store's tables, as the statements that make each format from the one before."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"PHGT")

# `runs` never changes, so a long goal is not rewritten with each step. `heads` changes with every commit.
_FORMAT_1 = f"""
CREATE TABLE machines (digest TEXT PRIMARY KEY, name TEXT NOT NULL, definition TEXT NOT NULL);
CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, started REAL NOT NULL, brief TEXT NOT NULL);
CREATE TABLE tasks (run INTEGER NOT NULL, number INTEGER NOT NULL, task TEXT NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE errors (run INTEGER NOT NULL, number INTEGER NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE heads (
    run INTEGER PRIMARY KEY, seq INTEGER NOT NULL, hash BLOB NOT NULL, state TEXT NOT NULL,
    updated REAL NOT NULL, machine TEXT NOT NULL, position TEXT NOT NULL);
CREATE TABLE trail (
    run INTEGER NOT NULL, seq INTEGER NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL, source TEXT,
    step INTEGER, attempt INTEGER, task INTEGER, code TEXT, target TEXT, rule TEXT, reason TEXT, author TEXT,
    streak INTEGER, steps INTEGER, outcome TEXT, detail TEXT, hash BLOB NOT NULL, PRIMARY KEY (run, seq));
PRAGMA application_id = {APPLICATION_ID}
"""

# A root may have the same id as a child, so a child's id is here, and `runs.id` holds its `child_key`.
# `version` is the place of the child's latest entry, so that a reader finds those that have moved.
_FORMAT_2 = """
CREATE TABLE children (
    run INTEGER PRIMARY KEY, id TEXT NOT NULL, parent INTEGER NOT NULL, step INTEGER NOT NULL,
    root INTEGER NOT NULL, version INTEGER NOT NULL);
CREATE INDEX children_by_id ON children (id);
CREATE INDEX children_by_parent ON children (parent, step);
CREATE INDEX children_by_version ON children (root, version)
"""


# `place` numbers a tree's entries in the order of their commits, which until then was the order of the rows.
# A notice is written with the commit that it tells of, and deleted once it has been sent.
# sql/outlook.py explains the columns that `heads` gains.
_FORMAT_3 = """
CREATE TABLE notices (number INTEGER PRIMARY KEY AUTOINCREMENT, root INTEGER NOT NULL, notice TEXT NOT NULL);
CREATE TABLE tags (run INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (run, name));
CREATE INDEX tags_by_value ON tags (name, value, run);
CREATE TABLE progress (root INTEGER NOT NULL, number INTEGER NOT NULL, item TEXT NOT NULL, PRIMARY KEY (root, number));
ALTER TABLE trail ADD COLUMN place INTEGER;
UPDATE trail SET place = numbered.place FROM (
    SELECT trail.rowid AS id, row_number() OVER (PARTITION BY coalesce(root, run) ORDER BY trail.rowid) AS place
    FROM trail LEFT JOIN children USING (run)) AS numbered WHERE trail.rowid = numbered.id;
UPDATE children SET version = coalesce((SELECT max(place) FROM trail WHERE trail.run = children.run), 0);
ALTER TABLE heads ADD COLUMN version INTEGER NOT NULL DEFAULT 0;
ALTER TABLE heads ADD COLUMN waiting INTEGER NOT NULL DEFAULT 0;
ALTER TABLE heads ADD COLUMN due REAL;
ALTER TABLE heads ADD COLUMN refusal TEXT;
UPDATE heads SET version = max(
    coalesce((SELECT max(place) FROM trail WHERE trail.run = heads.run), 0),
    coalesce((SELECT max(version) FROM children WHERE root = heads.run), 0));
CREATE INDEX heads_by_state ON heads (state);
CREATE INDEX heads_waiting ON heads (run) WHERE waiting = 1;
CREATE INDEX heads_due ON heads (due) WHERE due IS NOT NULL
"""
_FORMATS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
FORMAT = len(_FORMATS)


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Bring a store from that format to the present one, inside the caller's transaction. 0 is an empty file."""
    for statements in _FORMATS[version:]:
        for statement in statements.split(";"):
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {FORMAT}")
