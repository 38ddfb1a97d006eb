"""The side table for what steps emit. It has no hashes, and holds only the latest values of each tree."""

import json
from collections.abc import Sequence

from attrs import astuple

from phasegate.contract.progress import KEPT, Progress
from phasegate.storage.sql.database import Connection, Database


def add(connection: Connection, root: int, batch: Sequence[Progress]) -> None:
    """Call it in a transaction."""
    [(last,)] = connection.execute("SELECT coalesce(max(number), 0) FROM progress WHERE root = ?", (root,))
    rows = [(root, number, json.dumps(astuple(item, recurse=False))) for number, item in enumerate(batch, last + 1)]
    connection.executemany("INSERT INTO progress VALUES (?, ?, ?)", rows)
    connection.execute("DELETE FROM progress WHERE root = ? AND number <= ?", (root, last + len(batch) - KEPT))


def read(database: Database, root: int, after: int) -> list[tuple[int, Progress]]:
    query = "SELECT number, item FROM progress WHERE root = ? AND number > ? ORDER BY number"
    return [(number, Progress(*json.loads(item))) for number, item in database.rows(query, root, after)]
