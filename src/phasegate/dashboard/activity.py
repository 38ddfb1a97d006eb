"""What a run is doing now, and what it has just done."""

import json
from collections import defaultdict
from collections.abc import Iterator

from attrs import frozen

from phasegate.contract.trail import Entry, Kind
from phasegate.dashboard.output import SHOWN_CHARACTERS, tail
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.runtime.view import latest_entries, logs_of, tree_of
from phasegate.storage.backend import ALL_PLACES
from phasegate.text.phrases import printable
from phasegate.views import timeline
from phasegate.views.names import name_of
from phasegate.views.timeline import Row

_RECENT = 60
"""How many entries make a page of the timeline."""


@frozen
class Work:
    """A step that is due or under way."""

    run: Run
    began: float | None
    """When its attempt began, if one has."""
    output: str


def work_of(run: Run) -> Work:
    attempts = (entry for entry in _recent(run) if entry.kind is Kind.ATTEMPT)
    if not (node_of(run).position.attempts.starts and (attempt := next(attempts, None))):
        return Work(run, None, "")
    return Work(run, attempt.at, tail(logs / attempt.log) if (logs := logs_of(run)) and attempt.log else _emitted(run))


def _emitted(run: Run) -> str:
    """The latest that a handler has emitted in this attempt. Texts run on, and any other value has its own line."""
    tree, node = tree_of(run), node_of(run)
    now, kept = (tree.step_id(node), node.position.attempt), live_of(run).backend.progress(tree)
    values = (item.value for _, item in kept if (item.step_id, item.attempt) == now)
    text = "".join(v if isinstance(v, str) else f"\n{json.dumps(v, ensure_ascii=False)}\n" for v in values)
    return printable(text[-SHOWN_CHARACTERS:].encode(errors="replace").decode()).strip()


def deciding_entry(run: Run) -> Entry | None:
    """The entry that stopped the run."""
    return next((entry for entry in _recent(run) if entry.stop_code), None)


def edited_while_asked(run: Run) -> tuple[str, ...]:
    """The files whose edits undid this task's last approval at the state where the run waits again."""
    answers = (entry for entry in _recent(run) if entry.kind is Kind.TRANSITION and entry.source == run.state)
    last = next(answers, None)
    return (
        last.findings.unapproved if last and last.findings and last.task == node_of(run).position.plan.current else ()
    )


def _recent(run: Run) -> Iterator[Entry]:
    """The newest first."""
    return reversed(latest_entries(run, _RECENT))


def timeline_page(run: Run, before: int | None) -> tuple[list[Row], int | None]:
    """The latest rows of the run and its descendants, the newest first, and the place at which older ones begin."""
    places = ALL_PLACES[: before - 1] if before else ALL_PLACES
    found = live_of(run).backend.placed_entries(tree_of(run), node_of(run), places[::-1], _RECENT + 1)[::-1]
    older = found[1][0] if len(found) > _RECENT else None
    trails = defaultdict(list)
    for _, entry in found:
        trails[entry.run_id].append(entry)
    rows = {
        (run_id, row.entry.seq): row
        for run_id, trail in trails.items()
        for row in timeline.rows_of(trail, name_of(run_id, run))
    }
    # The entry before the page is read only to tell how long the first one took.
    keys = [(entry.run_id, entry.seq) for _, entry in found[bool(older) :]]
    return [rows[key] for key in reversed(keys) if key in rows], older
