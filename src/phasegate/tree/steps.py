"""Build the step that a run is at. A child is also told what its ancestors' steps would be told."""

import json
import posixpath
from collections.abc import Iterator

from attrs import evolve, frozen

from phasegate.contract import sizes
from phasegate.contract.events import Usage
from phasegate.contract.ledger import Ledger, LedgerEntry
from phasegate.contract.outcomes import Failure, Success
from phasegate.contract.scans import FileBriefing
from phasegate.contract.step import Briefing, Step, StepSource
from phasegate.engine.fallback import is_fallbacks_turn
from phasegate.engine.handoff import session_for
from phasegate.engine.watching import briefing
from phasegate.text.json_data import freeze
from phasegate.tree.concerns import to_review
from phasegate.tree.node import Node
from phasegate.tree.schedule import wait_left
from phasegate.tree.tree import Tree

_NO_FILES, _NO_USAGE = FileBriefing(), Usage()


def step_of(
    tree: Tree, run: Node, source: StepSource, *, now: float, cwd: str, under_way: bool, rules: tuple[str, ...]
) -> Step:
    """In a state that children do, that is the join. `under_way` says that its latest start is still going on."""
    machine, position, assignment, link = run.machine, run.position, run.assignment, run.assignment.link
    state, handoff, attempts = machine.states[position.state], position.handoff, position.attempts
    lineage, task, fallback = tree.lineage(run), position.plan.current, is_fallbacks_turn(machine, position)
    files = briefing([above.position.files for above in lineage]) if tree.root.machine.watches else _NO_FILES
    if files is not _NO_FILES and (concerns := to_review(tree, run)):
        files = evolve(files, concerns=concerns)
    session = session_for(handoff, state.name, fallback)
    outcomes: dict[str, Success] = {}
    failures: dict[str, Failure] = {}
    notes: tuple[str, ...] = ()
    sent_back: tuple[str, ...] = ()
    last, note, after_tasks = None, None, False
    for above in lineage:
        told = above.position.handoff
        outcomes |= {**told.before_tasks, **told.outcomes}
        failures |= told.failures
        notes += told.notes or ((told.note,) if told.note else ())
        sent_back += told.sent_back
        last, note, after_tasks = told.last or last, told.note or note, after_tasks or above.position.plan.is_over
    return Step(
        id=tree.step_id(run),
        run_id=position.run_id,
        state=state.name,
        kind=state.kind,
        goal=assignment.goal,
        task=run.task(task) if task else None,
        inputs=assignment.inputs,
        attempt=position.attempt,
        wait=wait_left(attempts, now),
        timeout=state.timeout,
        interrupted=attempts.starts > under_way,
        outcomes=outcomes,
        last=last,
        feedback=[*failures.values()][-1] if failures else None,
        remaining=handoff.remaining,
        checkpoint=handoff.checkpoints.get(state.name),
        errors=_OpenErrors([above.position.ledger for above in lineage]),
        note=note,
        notes=notes,
        briefing=Briefing(
            machine.requirements(state.name, not position.plan.total),
            failures,
            attempts.rejected,
            session.usage if session else _NO_USAGE,
            files,
            after_tasks=after_tasks,
            needed=link.needed if link else {},
            sent_back=sent_back,
            rules=rules,
            seq=position.seq,
        ),
        source=source,
        session=session.id if session else None,
        fallback=fallback,
        cwd=posixpath.join(cwd, state.cwd) if state.cwd else cwd,
        path=run.path_of(state.name),
        item=freeze(json.loads(link.item), depth=sizes.DEPTH, size=sizes.OUTCOME_BYTES) if link and link.item else None,
    )


@frozen
class _OpenErrors:
    """The open errors of some ledgers, P1 first. Where two have the same code, the later one's stands."""

    ledgers: list[Ledger]

    def __iter__(self) -> Iterator[LedgerEntry]:
        by_code = {entry.error_code: entry for ledger in self.ledgers for entry in ledger}
        return iter(sorted(by_code.values(), key=lambda entry: entry.severity))
