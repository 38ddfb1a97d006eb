"""`list`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click
from attrs import asdict

from phasegate.cli.session import Session, command, say
from phasegate.storage.backend import RunSummary
from phasegate.storage.store import Store
from phasegate.text.phrases import dollars, one_line
from phasegate.views.summary import summary_of
from phasegate.views.terminal import clock_time


@command("list")
@click.option("--state", help="Only the runs in this state.")
def list_runs(session: Session, state: str | None) -> None:
    """List the runs in the store, the oldest first."""
    store = session.store() if session.store_path.exists() else None
    runs = store.runs(state) if store else []
    if session.json:
        session.print_json([_data(store, run) for run in runs] if store else [])
    elif store and runs:
        say_runs(store, runs)
    else:
        say(f"There is no run{f' in the state {state}' if state else ''} in {session.store_path}.")


def _data(store: Store, run: RunSummary) -> dict[str, Any]:
    summary = summary_of(store, run.id)
    keys = ("tasks_done", "tasks_total", "cost", "cost_is_partial", "reason")
    return asdict(run) | {key: getattr(summary, key) for key in keys}


def say_runs(store: Store, runs: Sequence[RunSummary]) -> None:
    """Print a table with one line for each run."""
    rows = [("ID", "STATE", "DRIVER", "UPDATED", "TASKS", "COST", "MACHINE", "GOAL", "REASON")]
    for run in runs:
        summary = summary_of(store, run.id)
        tasks = f"{summary.tasks_done}/{summary.tasks_total}" if summary.tasks_total else "-"
        cost = "-" if summary.cost is None else dollars(summary.cost, summary.cost_is_partial)
        goal = one_line(run.goal or summary.goal, 40) or "-"
        texts = one_line(run.machine, 30), goal, one_line(summary.reason or "", 120)
        updated = clock_time(run.updated, "%Y-%m-%d %H:%M")
        rows.append((run.id, run.state, run.driver or "-", updated, tasks, cost, *texts))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
