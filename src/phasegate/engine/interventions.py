"""Decide what only a person may do: resume a run, and cancel it."""

from __future__ import annotations

from attrs import asdict, evolve

from phasegate.contract.error_report import Severity
from phasegate.contract.events import Author, Cancel, Resume
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.trail import Kind
from phasegate.definition.machine import CANCELLED, COMPLETED, STOPS
from phasegate.engine import stops
from phasegate.engine.model import Turn
from phasegate.engine.position import NO_ATTEMPTS, NO_COUNTERS, Position, Stop
from phasegate.engine.rules import CANCEL, RESUME
from phasegate.text.phrases import one_line


def resume(turn: Turn, event: Resume) -> None:
    """`turn.machine` is the mended machine, if the person gave one."""
    position, source = turn.next, turn.state
    _refuse_if_over(source, "resumed")
    if event.cwd:
        position.cwd, position.store = event.cwd, event.store
    if position.stop is None and event.cwd and event == Resume(event.note, cwd=event.cwd, store=event.store):
        reason = f"A person moved the run to {event.cwd}."
        turn.record(Kind.RESUME, source, reason=reason, author=Author.PERSON, **asdict(event, recurse=False))
        return
    if (stop := position.stop) is None:
        raise InvalidArgument(f"The run has not stopped: it is in {source}.", "Report its step, or drive it.")
    if position.plan.all_skipped:
        plan = position.plan
        position.plan = evolve(plan, finished=plan.finished - 1, skipped=plan.skipped[:-1])
    closed = [*event.resolves, *(entry.error_code for entry in position.ledger.at(Severity.P1))]
    position.ledger = position.ledger.after(resolves=closed)
    task = position.plan.current
    if turn.machine.controller is None and position.plan.finished < position.plan.total:
        raise InvalidArgument("The mended machine has no controller for the tasks that are left.", "Keep one.")
    turn.cell = _skip(turn, event) if event.skip else _choose(turn, event, stop)
    turn.fire(RESUME)
    did = f"skipped task {task}" if event.skip else f"resumed the run in {turn.state}"
    turn.record_move(
        Kind.RESUME,
        source,
        f"A person {did}.",
        task=task,
        author=Author.PERSON,
        name=turn.machine.name,
        **asdict(event, recurse=False),
    )
    # A step that the budget held back keeps its id, as long as it is still the same step.
    if turn.state != stop.resumes_in:
        position.step, position.attempts = position.step + 1, NO_ATTEMPTS
    position.counters, position.spent, position.stop = NO_COUNTERS, 0, None
    position.handoff = evolve(position.handoff, note=event.note, notes=(*position.handoff.notes, event.note))
    if event.skip:
        stops.pass_controller(turn, stop.resumes_in)


def resume_choices(position: Position) -> list[str]:
    """The states that the run has been in since its task began or, with no task, since its start."""
    task = position.plan.current
    return [state for state, seen in position.visited.items() if task is None or seen == task]


def _choose(turn: Turn, event: Resume, stop: Stop) -> str:
    target = event.to or stop.resumes_in
    choices = [s for s in dict.fromkeys([stop.resumes_in, *resume_choices(turn.next)]) if s in turn.machine.states]
    if target in choices:
        return target
    remedy = f"Resume in one of: {', '.join(choices)}." if choices else "Keep that state in the mended machine."
    if target not in turn.machine.states:
        raise InvalidArgument(f"The machine has no working state {one_line(target)!r} to go on in.", remedy)
    since = "its task began" if turn.next.plan.current else "it started"
    raise InvalidArgument(f"The run has not been in {target} since {since}.", remedy)


def _skip(turn: Turn, event: Resume) -> str:
    position, controller = turn.next, turn.machine.controller
    if event.to:
        raise InvalidArgument("A resume cannot both skip the task and name a state.", "Choose one.")
    if controller is None or position.plan.current is None:
        raise InvalidArgument("No task is in progress, so none can be skipped.", "Resume without skipping.")
    plan = position.plan = evolve(position.plan, skipped=(*position.plan.skipped, position.plan.current))
    completes = controller.finished == COMPLETED and not plan.has_next and not plan.all_skipped
    if completes and (degraded := position.ledger.at(Severity.P2)):
        names = ", ".join(entry.error_code for entry in degraded)
        raise InvalidArgument(
            f"Skipping the last task would complete the run while a P2 error is open: {names}.",
            "List it among the errors that this resume resolves, or resume without skipping.",
        )
    return controller.name


def cancel(turn: Turn, event: Cancel) -> None:
    source = turn.state
    _refuse_if_over(source, "cancelled")
    turn.fire(CANCEL)
    reason = f"A person cancelled the run{'' if source in STOPS else f' in {source}'}."
    turn.record_move(Kind.CANCEL, source, reason, task=turn.next.plan.current, author=Author.PERSON, note=event.note)
    stops.stop(turn, source, f"{reason}\n{event.note}")


def _refuse_if_over(state: str, verb: str) -> None:
    if state in (COMPLETED, CANCELLED):
        raise RunStopped(f"The run is {state}, and cannot be {verb}.", "Start a new run for more work.")
