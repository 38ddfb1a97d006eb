"""Remarks on work that a person gave up, by a skip or a fresh start: why, and where its files are kept."""

from collections.abc import Iterator, Sequence

from phasegate.contract.tasks import Status
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import CANCELLED
from phasegate.runtime.backlog_view import clone_folder_of, kept_ref_of
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import Trails
from phasegate.text.phrases import one_line
from phasegate.views import backlog
from phasegate.views.report.model import SKIPPED, Remark
from phasegate.views.summary import reason_and_note

_LONGEST_NOTE = 1_200


def given_up(top: Run, trails: Trails) -> Iterator[Remark]:
    if not node_of(top).position.branch:
        yield from _fresh_starts(trails[top], "")
        for entry in trails[top]:
            if entry.skip:
                yield Remark(SKIPPED, "" if top.machine.is_task else f"task {entry.task}", _why(entry))
        return
    # Of a task that never started, only the backlog's own trail tells. A person's note is preferred.
    told = {entry.task: entry for entry in trails[top] if entry.status == Status.SKIPPED}
    told |= {entry.task: entry for entry in trails[top] if entry.kind is Kind.DROP}
    for number, row in enumerate(backlog.rows(top), 1):
        if row.run:
            yield from _fresh_starts(trails[row.run], row.task.id)
            yield from _skip(top, row.run, trails[row.run], row.task.id)
        elif number in told:
            yield Remark(SKIPPED, row.task.id, _why(told[number]))


def _skip(top: Run, task: Run, trail: Sequence[Entry], name: str) -> Iterator[Remark]:
    if task.state != CANCELLED or not task.error:
        return
    if top.state == CANCELLED and not any(entry.skip for entry in trail):
        return  # It was cancelled with the whole run.
    folder, ref = clone_folder_of(task), kept_ref_of(task)
    kept = [f"Its unfinished work is kept in {ref}"] if ref else []
    local = f"Its files are in {folder}" if folder else ""
    yield Remark(SKIPPED, name, one_line(task.error.message, _LONGEST_NOTE), kept, local)


def _fresh_starts(trail: Sequence[Entry], name: str) -> Iterator[Remark]:
    for place, entry in enumerate(trail):
        if entry.fresh:
            # The entry that records the new checkout names the ref that keeps the old files, if there were any.
            kept = next((later.warning for later in trail[place:] if later.findings and later.findings.checkout), "")
            yield Remark("Started afresh", name, _why(entry), [one_line(kept, 1_000)] if kept else [])


def _why(entry: Entry) -> str:
    return one_line(reason_and_note(entry), _LONGEST_NOTE)
