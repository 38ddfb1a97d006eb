"""`list` and `prune`: the commands for the store as a whole."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import click
from attrs import asdict

from phasegate.cli.session import Session, command, say, write_json
from phasegate.contract.arguments import tags_from
from phasegate.contract.exceptions import PhasegateError
from phasegate.runtime import pruning
from phasegate.storage.backend import RunSummary
from phasegate.storage.filters import checked_filter
from phasegate.storage.store import Store
from phasegate.text.phrases import counted, dollars, one_line
from phasegate.views.summary import Summary, summary_of
from phasegate.views.terminal import clock_time, tags_line


@command("list", temporal=True)
@click.option("--state", help="Only the runs in this state.")
@click.option("--machine", metavar="NAME", help="Only the runs of the machine with this name.")
@click.option("--tag", "pairs", multiple=True, metavar="K=V", help="Only the runs with this tag.")
@click.option("--waiting", is_flag=True, help="Only the runs that wait for a person, those that have stopped too.")
@click.option("--after", metavar="ID", help="Only the runs that were started after this one.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="At most this many.")
def list_runs(session: Session, state: str | None, pairs: Sequence[str], waiting: bool, **filters: Any) -> None:
    """List the runs, the oldest first."""
    tags = tags_from(pairs)
    if session.temporal:
        from phasegate.cli.temporal_backend import TemporalBackend

        backend = TemporalBackend(session, session.temporal)
        where, rows = (
            backend.where,
            backend.listed(checked_filter(state, tags=tags, waiting=waiting or None, **filters)),
        )
    else:
        where, store = str(session.store_path), session.existing_store()
        rows = _rows(store, store.runs(state, tags=tags, waiting=waiting or None, **filters)) if store else iter(())
    if session.json:
        write_json([_data(*row) for row in rows])
    elif first := next(rows, None):
        _say_table(chain([first], rows))
    elif tags or waiting or any(filters.values()):
        say(f"No run in {where} passes those filters.")
    else:
        say(f"There is no run{f' in the state {state}' if state else ''} in {where}.")


def _rows(store: Store, runs: Iterable[RunSummary]) -> Iterator[tuple[RunSummary, Summary]]:
    return ((run, summary_of(store, run.id)) for run in runs)


def _data(run: RunSummary, summary: Summary) -> dict[str, Any]:
    keys = ("tasks_done", "tasks_total", "cost", "cost_is_partial", "reason")
    return asdict(run) | {key: getattr(summary, key) for key in keys}


def _say_table(runs: Iterable[tuple[RunSummary, Summary]]) -> None:
    """Print a table with one line for each run."""
    rows: list[tuple[str, ...]] = [
        ("ID", "STATE", "DRIVER", "UPDATED", "TASKS", "COST", "MACHINE", "TAGS", "GOAL", "REASON")
    ]
    for run, summary in runs:
        tasks = f"{summary.tasks_done}/{summary.tasks_total}" if summary.tasks_total else "-"
        cost = "-" if summary.cost is None else dollars(summary.cost, summary.cost_is_partial)
        goal = one_line(run.goal or summary.goal, 40) or "-"
        reason = one_line(summary.reason or "", 700 if run.refusal else 120)
        texts = one_line(run.machine, 30), one_line(tags_line(run.tags), 60) or "-", goal, reason
        updated = clock_time(run.updated, "%Y-%m-%d %H:%M")
        rows.append((run.id, run.state, run.driver or "-", updated, tasks, cost, *texts))
    if all(row[-3] == "-" for row in rows[1:]):
        rows = [(*row[:-3], *row[-2:]) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def _seconds(context: click.Context, option: click.Parameter, text: str) -> float:
    if not (age := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([smhdw])", text.strip())):
        raise click.BadParameter("it must be a number and a unit (s, m, h, d or w), such as 14d.", context, option)
    return float(age[1]) * _UNITS[age[2]]


@command("prune")
@click.option("--older-than", "age", metavar="AGE", required=True, callback=_seconds, help="Such as 14d or 12h.")
@click.option("--yes", is_flag=True, help="Delete them. Without this, they are only listed.")
def prune(session: Session, age: float, yes: bool) -> int:
    """Delete old COMPLETED and CANCELLED runs, with their logs, trees and clones. Branches stay."""
    store = session.existing_store()
    old = pruning.over_since(store, time.time() - age) if store else []
    if store and old and not session.json:
        _say_table(_rows(store, old))
    refusals = _delete(store, old) if store and yes else {}
    if session.json:
        write_json([asdict(run) | {"deleted": yes and run.id not in refusals} for run in old])
    elif not old:
        say("No COMPLETED or CANCELLED run is that old.")
    elif yes:
        say(f"Deleted {counted(len(old) - len(refusals), 'run')}.")
    else:
        say(f"Nothing was deleted. With --yes, {counted(len(old), 'run')} will be.")
    return next((error.exit_code for error in refusals.values()), 0)


def _delete(store: Store, runs: list[RunSummary]) -> dict[str, PhasegateError]:
    """One that cannot be deleted does not hold up the others. Gives why, for each of those."""
    refusals = {}
    for run in runs:
        try:
            if moved := pruning.prune(store, run.id):
                say(f"The ignored files that the tasks of {run.id} wrote are now in {moved}", error=True)
        except PhasegateError as error:
            refusals[run.id] = error
            say(f"phasegate: {run.id} was kept. {error}", error=True)
    return refusals
