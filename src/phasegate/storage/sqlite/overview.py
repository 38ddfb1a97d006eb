"""The queries over many runs that use what only SQLite has. A reader's turn keeps every driver waiting."""

from phasegate.contract.trail import Kind
from phasegate.storage.folder import marked_by_a_driver
from phasegate.storage.sql.tables import SUBTREE
from phasegate.storage.sqlite.database import Database


def mark(database: Database) -> str:
    with database as connection:
        commits = connection.execute("PRAGMA data_version").fetchone()[0], connection.total_changes
    return f"{commits} {hash(frozenset(marked_by_a_driver(database.path)))}"


def cost(database: Database, top: int) -> tuple[float | None, bool]:
    """No entry is decoded. What a parent took from its children counts once."""
    query = f"""{SUBTREE}
        SELECT sum(json_extract(detail, '$.usage.cost')), max(json_extract(detail, '$.unpriced')) FROM trail
        WHERE run IN (SELECT run FROM tree) AND json_valid(detail) AND kind != '{Kind.COLLECT}'
        AND NOT EXISTS (SELECT 1 FROM children WHERE parent = trail.run AND children.step = trail.step)
    """
    [(cost, unpriced)] = database.rows(query, top=top)
    return cost, cost is not None and bool(unpriced)
