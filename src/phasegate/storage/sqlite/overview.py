"""The queries over many runs that use what only SQLite has. A reader's turn keeps every driver waiting."""

from phasegate.contract.trail import Kind
from phasegate.definition.backlog import TASK_MARK
from phasegate.definition.machine import ESCALATED, FAILED, HALTED, RESUMABLE, STOPS
from phasegate.storage.backend import Standing
from phasegate.storage.folder import RunFolder, marked_by_a_driver
from phasegate.storage.sql.tables import IS_ROOT, SUBTREE
from phasegate.storage.sqlite.database import Database


def mark(database: Database) -> str:
    with database as connection:
        commits = connection.execute("PRAGMA data_version").fetchone()[0], connection.total_changes
    return f"{commits} {hash(frozenset(marked_by_a_driver(database.path)))}"


def standings(database: Database) -> list[Standing]:
    query = f"""
        WITH RECURSIVE sound AS (SELECT digest, definition FROM machines WHERE json_valid(definition)),
        manual AS MATERIALIZED (
            SELECT digest, key FROM sound, json_each(definition, '$.states') WHERE json_extract(value, '$.manual')),
        of_a_task AS MATERIALIZED (SELECT digest FROM sound WHERE json_extract(definition, '$."{TASK_MARK}"')),
        left_behind (run) AS (
            SELECT children.run FROM children JOIN heads ON heads.run = parent
            WHERE step < coalesce(iif(json_valid(position), json_extract(position, '$.step'), NULL), 1)
            UNION SELECT children.run FROM children JOIN left_behind ON parent = left_behind.run),
        below AS (
            SELECT root, max(updated) AS moved, max((
                (machine, state) IN manual OR state IN ('{ESCALATED}', '{HALTED}')
                OR state = '{FAILED}' AND machine IN of_a_task) AND run NOT IN left_behind) AS held
            FROM children JOIN heads USING (run) GROUP BY root)
        SELECT number, id, max(updated, coalesce(moved, 0)) AS latest, state, held OR (machine, state) IN manual
        FROM runs JOIN heads ON run = number LEFT JOIN below ON root = number
        WHERE {IS_ROOT} ORDER BY latest DESC, number DESC
    """
    found, marked = database.rows(query), marked_by_a_driver(database.path)
    return [
        Standing(
            run_id,
            updated,
            RunFolder(database.path, number, run_id).driver() if number in marked else None,
            state in STOPS and state not in RESUMABLE,
            bool(held) or state in RESUMABLE,
        )
        for number, run_id, updated, state, held in found
    ]


def cost(database: Database, top: int) -> tuple[float | None, bool]:
    """No entry is decoded. What a parent took from its children counts once."""
    query = f"""{SUBTREE}
        SELECT sum(json_extract(detail, '$.usage.cost')), max(json_extract(detail, '$.unpriced')) FROM trail
        WHERE run IN (SELECT run FROM tree) AND json_valid(detail) AND kind != '{Kind.COLLECT}'
        AND NOT EXISTS (SELECT 1 FROM children WHERE parent = trail.run AND children.step = trail.step)
    """
    [(cost, unpriced)] = database.rows(query, top=top)
    return cost, cost is not None and bool(unpriced)
