"""Queries over many runs, or a long one, that read little."""

import json
from collections.abc import Mapping, Sequence

from phasegate.contract.exceptions import RunNotFound, StoreError
from phasegate.contract.trail import Entry
from phasegate.definition.machine import CANCELLED, COMPLETED, STOPS
from phasegate.storage.advice import RESTORE
from phasegate.storage.backend import Filter, RunSummary, Standing, not_found
from phasegate.storage.sql import rows
from phasegate.storage.sql.database import Database
from phasegate.storage.sql.tables import IS_ROOT, SUBTREE
from phasegate.text.phrases import masked, printable


def _condition(database: Database, wanted: Filter) -> tuple[str, list[object]]:
    """A condition on `runs` joined with `heads`, and its arguments."""
    conditions, given = [IS_ROOT], list[object]()
    if wanted.waiting is not None:
        conditions.append(f"waiting = {int(wanted.waiting)}")
    if wanted.state is not None:  # `||` keeps SQLite off the state's index when another is likely to find fewer rows.
        conditions.append("state || '' = ?" if wanted.tags or wanted.waiting else "state = ?")
        given.append(printable(wanted.state))
    if wanted.machine is not None:  # Given the digests, the planner knows how common they are.
        digests = database.rows("SELECT digest FROM machines WHERE name = ?", printable(wanted.machine))
        conditions.append(f"machine IN ({', '.join('?' * len(digests))})" if digests else "FALSE")
        given += [digest for (digest,) in digests]
    conditions += ["number IN (SELECT run FROM tags WHERE tags.name = ? AND value = ?)"] * len(wanted.tags)
    return " AND ".join(conditions), [*given, *(text for tag in wanted.tags.items() for text in tag)]


def runs(database: Database, wanted: Filter, drivers: Mapping[int, str | None]) -> list[RunSummary]:
    after = (
        0 if wanted.after is None else database.value("SELECT number FROM runs WHERE id = ?", printable(wanted.after))
    )
    if after is None:
        remedy = "If it was pruned, give `after` an earlier run of that page, or list from the start."
        raise RunNotFound(not_found(wanted.after, database.where).message, remedy)
    condition, arguments = _condition(database, wanted)
    query = f"""
        SELECT number, id, state, (SELECT name FROM machines WHERE digest = machine), brief, started, updated, refusal
        FROM heads JOIN runs ON run = number WHERE {condition} AND run > ? ORDER BY run LIMIT ?
    """
    found, page = [], database.rows(query, *arguments, after, wanted.limit or 2**62)
    for number, run_id, now, name, brief, started, updated, refusal in page:
        driver = None if now in STOPS else drivers.get(number)
        refusal = None if driver == "running" else refusal
        goal, tags = _goal_and_tags(brief)
        found.append(RunSummary(run_id, now, name or "?", goal, started, updated, driver, refusal, tags))
    return found


def standings(database: Database, wanted: Filter, drivers: Mapping[int, str | None]) -> list[Standing]:
    condition, arguments = _condition(database, wanted)
    query = f"""
        SELECT number, id, CASE WHEN moved > updated THEN moved ELSE updated END AS latest, state, waiting, due
        FROM runs JOIN heads ON run = number LEFT JOIN (
            SELECT root, max(updated) AS moved FROM children JOIN heads USING (run) GROUP BY root) AS below
        ON root = number WHERE {condition} ORDER BY latest DESC, number DESC
    """
    return [
        Standing(run_id, updated, drivers.get(number), state in (COMPLETED, CANCELLED), bool(waiting), due)
        for number, run_id, updated, state, waiting, due in database.rows(query, *arguments)
    ]


def _goal_and_tags(brief: str) -> tuple[str, dict[str, str]]:
    """One damaged run must not hide the others."""
    try:
        given = json.loads(brief)
        return masked(str(given.get("goal", "")), given.get("secrets", ())), dict(given.get("tags", {}))
    except (ValueError, TypeError, AttributeError):
        return "?", {}


def placed_entries(database: Database, top: int, places: range, most: int) -> list[tuple[int, Entry]]:
    low, order = min(places.start, places.stop - places.step), "DESC" if places.step < 0 else "ASC"
    chosen = f"""{SUBTREE}
        SELECT rowid FROM trail WHERE run IN (SELECT run FROM tree WHERE coalesce(version >= :low, TRUE))
        AND place >= :low AND place < :high ORDER BY place {order} LIMIT :most
    """
    found = _entries(database, chosen, top=top, low=low, high=low + len(places), most=most)
    return [(place, entry) for _, place, entry in found][:: places.step]


def moves(database: Database, numbers: Sequence[int]) -> list[tuple[Entry, int]]:
    query = f"""
        SELECT min(rowid), count(*) FROM trail WHERE run IN ({_listed(numbers)}) AND rule IS NOT NULL
        GROUP BY source, target, rule, code, steps IS NULL, CASE WHEN rule LIKE '%-limit' THEN rowid END
    """
    counts = dict(database.rows(query))
    found = _entries(database, _listed(list(counts)))
    return [(entry, counts[row]) for row, _, entry in found]


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers)) or "NULL"


def _entries(database: Database, chosen: str, **values: object) -> list[tuple[int, int, Entry]]:
    """The entries in the rows that a query chooses, each after its row's id and its place."""
    query = f"""
        SELECT trail.rowid, place, coalesce((SELECT id FROM children WHERE run = number), id), {", ".join(rows.COLUMNS)}
        FROM trail JOIN runs ON number = run WHERE trail.rowid IN ({chosen}) ORDER BY place
    """
    found = database.rows(query, **values)
    try:
        return [(row_id, place, rows.entry_of(run_id, row)) for row_id, place, run_id, *row in found]
    except ValueError as error:
        raise StoreError(f"An entry in {database.where} cannot be read ({error}).", RESTORE) from error
