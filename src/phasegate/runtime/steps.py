"""Build the step that a run is at. A child is also told what its ancestors' steps would be told."""

from __future__ import annotations

import json
import math
import posixpath
from collections.abc import Iterator
from typing import Any

from attrs import define, frozen

from phasegate.contract import sizes
from phasegate.contract.arguments import checked_text
from phasegate.contract.clock import Clock
from phasegate.contract.events import Checkpoint, Usage
from phasegate.contract.ledger import Ledger, LedgerEntry
from phasegate.contract.meter import Meter
from phasegate.contract.outcomes import Failure, Success
from phasegate.contract.results import FinishedTask
from phasegate.contract.sights import FileBriefing
from phasegate.contract.step import Briefing, Step, StepSource, briefing_of, source_of
from phasegate.engine.fallback import is_fallbacks_turn
from phasegate.engine.position import Attempts
from phasegate.engine.sessions import session_for
from phasegate.engine.watching import briefing
from phasegate.execution.masking import secrets_of
from phasegate.runtime.live import LiveRun
from phasegate.text.json_data import FrozenDict, freeze

_NO_FILES = FileBriefing()


def step_of(live: LiveRun) -> Step | None:
    """The run's own step. In a state that children do, that is the join."""
    source = live.source = live.source if isinstance(live.source, _Source) else _Source(live)
    version, (built_for, step) = live.version, source.latest
    if built_for != version or (step and step.wait):
        step = _built(live, source)
        source.latest = version, step
    return step


def owner_of(step: Step) -> LiveRun:
    """The run, of all those in a tree, whose step this is."""
    source = source_of(step)
    assert isinstance(source, _Source)
    return source.live


def _built(live: LiveRun, source: StepSource) -> Step | None:
    runs = [(run.machine, run.position) for run in live.lineage]
    lineage, (machine, position) = [at for _, at in runs], runs[-1]
    if position.state not in machine.states:
        return None
    assignment, link, task = live.assignment, live.assignment.link, position.plan.current
    cwd = str(site.cwd) if (site := live.site) else live.placed().cwd
    files = briefing(runs) if live.root.machine.watches else _NO_FILES
    state, handoff, attempts = machine.states[position.state], position.handoff, position.attempts
    fallback = is_fallbacks_turn(machine, position)
    session = session_for(handoff, state.name, fallback)
    outcomes: dict[str, Success] = {}
    failures: dict[str, Failure] = {}
    notes: list[str] = []
    last, note = None, None
    for at in lineage:
        told = at.handoff
        outcomes |= {**told.before_tasks, **told.outcomes}
        failures |= told.failures
        notes += told.notes or ((told.note,) if told.note else ())
        last, note = told.last or last, told.note or note
    requirements = machine.requirements(state.name, not position.plan.total)
    return Step(
        id=live.step_id,
        run_id=position.run_id,
        state=state.name,
        kind=state.kind,
        goal=assignment.goal,
        task=live.task(task) if task else None,
        inputs=assignment.inputs,
        attempt=position.attempt,
        wait=_wait_left(attempts, live.clock),
        timeout=state.timeout,
        interrupted=attempts.starts > 0 and attempts.starts > _is_under_way(live),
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
            sent_back=tuple(objection for at in lineage for objection in at.handoff.sent_back),
        ),
        source=source,
        session=session.id if session else None,
        fallback=fallback,
        cwd=posixpath.join(cwd, state.cwd) if state.cwd else cwd,
        path=link.prefix + state.name if link else state.name,
        item=_item(link.item) if link and link.item else None,
    )


def _is_under_way(live: LiveRun) -> bool:
    """Whether the latest start of this attempt is still going on, here or in another driver."""
    return live.began if live.root.driven else live.driver() == "running"


@define(eq=False)
class _Source:
    """What a step can ask of its run."""

    live: LiveRun
    latest: tuple[int, Step | None] = (-1, None)
    """The step that was last built, and the version of the tree that it was built for."""

    @property
    def meter(self) -> Meter:
        return self.live.meter

    def finished_tasks(self) -> tuple[FinishedTask, ...]:
        """Every task once the last is over. A child that has none of its own to tell of has its parent's."""
        if (live := next((run for run in reversed(self.live.lineage) if run.position.plan.is_over), None)) is None:
            return ()
        plan, results = live.position.plan, live.task_results().by_task
        return tuple(
            FinishedTask(task.text, plan.status(number), task.id, FrozenDict(results.get(number, {})))
            for number, task in enumerate(live.tasks(), 1)
        )

    def prompt_for(self, step: Step) -> str:
        from phasegate.replies.prompt import build_prompt

        return build_prompt(step)

    def schema_for(self, step: Step) -> dict[str, Any]:
        from phasegate.replies.schema import build_schema

        return build_schema(briefing_of(step).requirements, resolves=bool(step.errors))

    def save_checkpoint(self, step: Step, text: str) -> None:
        self.live.apply(Checkpoint(secrets_of(self.live.root.machine).text(checked_text(text, "A checkpoint"))), step)

    def latest_checkpoint(self) -> str | None:
        return self.live.position.handoff.checkpoints.get(self.live.position.state)


@frozen
class _OpenErrors:
    """The open errors of some ledgers, P1 first. Where two have the same code, the later one's stands."""

    ledgers: tuple[Ledger, ...]

    def __iter__(self) -> Iterator[LedgerEntry]:
        by_code = {entry.error_code: entry for ledger in self.ledgers for entry in ledger}
        return iter(sorted(by_code.values(), key=lambda entry: entry.severity))


def _wait_left(attempts: Attempts, clock: Clock) -> float:
    """The wait that is left, in whole seconds, so that a restart neither skips nor repeats the wait."""
    if not attempts.wait or attempts.starts:
        return 0.0
    return min(attempts.wait, max(0, math.ceil(attempts.not_before - clock.now() - 1e-6)))


def _item(text: str) -> Any:
    return freeze(json.loads(text), depth=sizes.DEPTH, size=sizes.OUTCOME_BYTES)
