"""Build the step that a run is at. A child is also told what its ancestors' steps would be told."""

from __future__ import annotations

import json
import math
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import frozen

from phasegate.contract import sizes
from phasegate.contract.assignment import Assignment
from phasegate.contract.events import Usage
from phasegate.contract.ledger import Ledger, LedgerEntry
from phasegate.contract.sights import FileBriefing
from phasegate.contract.step import Briefing, Step, StepSource
from phasegate.definition.machine import Machine
from phasegate.engine.fallback import is_fallbacks_turn
from phasegate.engine.position import Attempts, Position
from phasegate.engine.sessions import session_for
from phasegate.text.json_data import freeze


def step_at(
    machine: Machine,
    assignment: Assignment,
    lineage: Sequence[Position],
    source: StepSource,
    *,
    cwd: str,
    task: str | None,
    now: float,
    under_way: bool,
    files: FileBriefing,
) -> Step:
    """`lineage` has the position of each run from the root down to this one."""
    position, link = lineage[-1], assignment.link
    state, handoff, attempts = machine.states[position.state], position.handoff, position.attempts
    fallback = is_fallbacks_turn(machine, position)
    session = session_for(handoff, state.name, fallback)
    outcomes, failures, notes, last, note = {}, {}, [], None, None  # type: ignore[var-annotated]
    for at in lineage:
        told = at.handoff
        outcomes |= {**told.before_tasks, **told.outcomes}
        failures |= told.failures
        notes += told.notes or ((told.note,) if told.note else ())
        last, note = told.last or last, told.note or note
    requirements = machine.requirements(state.name, not position.plan.total)
    return Step(
        id=f"{position.run_id}:{position.step}",
        run_id=position.run_id,
        state=state.name,
        kind=state.kind,
        goal=assignment.goal,
        task=task,
        inputs=assignment.inputs,
        attempt=position.attempt,
        wait=_wait_left(attempts, now),
        timeout=state.timeout,
        interrupted=attempts.starts > under_way,
        outcomes=outcomes,
        last=last,
        feedback=[*failures.values()][-1] if failures else None,
        remaining=handoff.remaining,
        checkpoint=handoff.checkpoints.get(state.name),
        errors=_OpenErrors(tuple(at.ledger for at in lineage)),
        note=note,
        notes=tuple(notes),
        briefing=Briefing(
            requirements,
            failures,
            attempts.rejected,
            session.usage if session else Usage(),
            files,
            after_tasks=any(at.plan.is_over for at in lineage),
            needed=link.needed if link else {},
        ),
        source=source,
        session=session.id if session else None,
        fallback=fallback,
        cwd=posixpath.join(cwd, state.cwd) if state.cwd else cwd,
        path=link.prefix + state.name if link else state.name,
        item=_item(link.item) if link and link.item else None,
    )


@frozen
class _OpenErrors:
    """The open errors of some ledgers, P1 first. Where two have the same code, the later one's stands."""

    ledgers: tuple[Ledger, ...]

    def __iter__(self) -> Iterator[LedgerEntry]:
        by_code = {entry.error_code: entry for ledger in self.ledgers for entry in ledger}
        return iter(sorted(by_code.values(), key=lambda entry: entry.severity))


def _wait_left(attempts: Attempts, now: float) -> float:
    """The wait that is left, in whole seconds, so that a restart neither skips nor repeats the wait."""
    if not attempts.wait or attempts.starts:
        return 0.0
    return min(attempts.wait, max(0, math.ceil(attempts.not_before - now - 1e-6)))


def _item(text: str) -> Any:
    return freeze(json.loads(text), depth=sizes.DEPTH, size=sizes.OUTCOME_BYTES)
