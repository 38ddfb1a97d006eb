"""Decide what only a person may do: resume a run, cancel it, give it a note, and change a backlog's tasks."""

from attrs import asdict, evolve

from phasegate.contract.concerns import UNREVIEWED
from phasegate.contract.error_report import Severity
from phasegate.contract.events import Add, Author, Cancel, Drop, Note, Resume
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.trail import Kind
from phasegate.definition.machine import CANCELLED, COMPLETED, STOPS, Machine
from phasegate.engine import budgets, concerns, controller, stops
from phasegate.engine.counters import Counters
from phasegate.engine.handoff import Handoff
from phasegate.engine.model import Model
from phasegate.engine.position import NO_ATTEMPTS, Position, Stop
from phasegate.engine.rules import CANCEL, RESUME, fire
from phasegate.text.phrases import counted, one_line

_NAME_A_TASK = "Name the run of a task that has stopped, as in `phasegate resume RUN/TASK`."


def resume(model: Model, event: Resume) -> None:
    """Let a stopped run go on. A run that has not stopped can only be given another folder, or be upgraded."""
    position = model.position
    _refuse_if_over(model.state, "resumed")
    if event.cwd:
        position.cwd, position.store = event.cwd, event.store
    if position.stop:
        _lift(model, event, position.stop)
    elif event.cwd and event == Resume(event.note, cwd=event.cwd, store=event.store):
        reason = f"A person moved the run to {event.cwd}."
        model.record(Kind.RESUME, model.state, reason=reason, author=Author.PERSON, **asdict(event, recurse=False))
    elif event.machine and event == Resume("", machine=event.machine):
        position.handoff = evolve(position.handoff, sessions=())  # A session belongs to one command.
        reason, name = "The run was upgraded to a new definition.", model.machine.name
        model.record(Kind.RESUME, model.state, reason=reason, author=Author.PERSON, machine=event.machine, name=name)
    else:
        raise InvalidArgument(f"The run has not stopped: it is in {model.state}.", "Report its step, or drive it.")


def _lift(model: Model, event: Resume, stop: Stop) -> None:
    """Resume a stopped run with fresh counters and budgets. If the person gave a new machine, the model has it."""
    position, source, plan = model.position, model.state, model.position.plan
    if plan.all_skipped and position.branch:
        raise InvalidArgument("Every task of the backlog was skipped, so none can go on.", "Start a new run.")
    if plan.all_skipped:
        plan = position.plan = evolve(plan, finished=plan.finished - 1, skipped=plan.skipped[:-1])
    if model.machine.controller is None and plan.finished < plan.total:
        raise InvalidArgument("The mended machine has no controller for the tasks that are left.", "Keep one.")
    closed = [*event.resolves, *(entry.error_code for entry in position.ledger.at(Severity.P1))]
    position.ledger = position.ledger.after(resolves=closed)
    if event.fresh:
        model.cell = _start_again(model, event)
    else:
        model.cell = _skip_task(model, event) if event.skip else _chosen_state(model, event, stop)
    gives_up = event.skip and model.machine.is_task
    fire(model, CANCEL if gives_up else RESUME)
    skipped = "the task" if gives_up else f"task {plan.current}"
    did = f"skipped {skipped}" if event.skip else f"resumed the run in {model.state}"
    did += ", from the branch's tip and with none of its files" if event.fresh else ""
    did += ", and lifted the protection of files and tests for this task" if event.unprotect else ""
    if stop.error.error_code == UNREVIEWED and not event.skip and model.state == stop.resumes_in and not event.to:
        concerns.accept(model, {concern.name: event.note for concern in position.files.concerns}, concerns.A_PERSON)
        did += ", and accepted the concerns"
    given = asdict(event, recurse=False) | {"name": model.machine.name}
    model.record_move(Kind.RESUME, source, f"A person {did}.", task=plan.current, author=Author.PERSON, **given)
    # A step that the budget held back keeps its id, as long as it is still the same step.
    if model.state != stop.resumes_in or event.fresh:
        if (visit := position.visit_to(model.state)).since < position.step:
            position.visit = evolve(visit, step=position.step + 1)
        position.step, position.attempts = position.step + 1, NO_ATTEMPTS
    position.counters, position.stop = Counters(), None
    budgets.renew(position)
    position.handoff = evolve(position.handoff, note=event.note, notes=(*position.handoff.notes, event.note), denied=())
    if event.machine or event.cwd:  # A session belongs to one command in one folder.
        position.handoff = evolve(position.handoff, sessions=())
    if position.plan.stopped_in_a_row:
        position.plan = evolve(position.plan, stopped_in_a_row=0)
    if gives_up:
        stops.record_stop(model, stop.resumes_in, f"A person {did}.\nNote: {event.note}")
    elif event.skip:
        controller.pass_through(model, stop.resumes_in)


def resume_choices(position: Position) -> list[str]:
    """The states that the run has been in since its task began or, with no task, since its start."""
    task = position.plan.current
    return [state for state, seen in position.visited.items() if task is None or seen == task]


def _chosen_state(model: Model, event: Resume, stop: Stop) -> str:
    target, states = event.to or stop.resumes_in, model.machine.states
    if controller.awaits_tasks(model.machine, model.position):
        if event.to:
            raise InvalidArgument("The run is among its backlog's tasks, so it cannot go to a state.", _NAME_A_TASK)
        return target
    choices = [state for state in dict.fromkeys([stop.resumes_in, *resume_choices(model.position)]) if state in states]
    if target in choices:
        return target
    remedy = f"Resume in one of: {', '.join(choices)}." if choices else "Keep that state in the mended machine."
    if target not in states:
        raise InvalidArgument(f"The machine has no working state {one_line(target)!r} to go on in.", remedy)
    since = "its task began" if model.position.plan.current else "it started"
    raise InvalidArgument(f"The run has not been in {target} since {since}.", remedy)


def _start_again(model: Model, event: Resume) -> str:
    """Forget the task's steps, but not what people have said of it, and name its first state."""
    position, passes = model.position, model.machine.controller
    if event.to or event.skip:
        raise InvalidArgument("A resume cannot both start the task again and skip it or name a state.", "Choose one.")
    if not (passes and model.machine.is_task):
        raise InvalidArgument("Only a backlog's task can start again with none of its files.", _NAME_A_TASK)
    position.handoff = Handoff(before_tasks=position.handoff.before_tasks, notes=position.handoff.notes)
    position.visited, position.visit = {}, None
    return passes.task


def _skip_task(model: Model, event: Resume) -> str:
    """Mark the task as skipped, and name the controller, which takes it from there."""
    position, passes = model.position, model.machine.controller
    if event.to:
        raise InvalidArgument("A resume cannot both skip the task and name a state.", "Choose one.")
    if event.unprotect:
        raise InvalidArgument("A resume cannot both skip the task and lift its protection.", "Choose one.")
    if controller.awaits_tasks(model.machine, position):
        raise InvalidArgument("It is not clear which of the backlog's tasks to skip.", _NAME_A_TASK)
    if passes is None or position.plan.current is None:
        raise InvalidArgument("No task is in progress, so none can be skipped.", "Resume without skipping.")
    plan = position.plan = evolve(position.plan, skipped=(*position.plan.skipped, position.plan.current))
    completes = passes.finished == COMPLETED and not plan.has_next and not plan.all_skipped
    if completes and (degraded := position.ledger.at(Severity.P2)):
        names = ", ".join(entry.error_code for entry in degraded)
        raise InvalidArgument(
            f"Skipping the last task would complete the run while a P2 error is open: {names}.",
            "List it among the errors that this resume resolves, or resume without skipping.",
        )
    return passes.name


def cancel(model: Model, event: Cancel) -> None:
    source, task = model.state, model.position.plan.current
    _refuse_if_over(source, "cancelled")
    fire(model, CANCEL)
    reason = f"A person cancelled the run{'' if source in STOPS else f' in {source}'}."
    unpriced = model.position.attempts.starts > 0 and budgets.is_agents(model, source)
    model.record_move(Kind.CANCEL, source, reason, task=task, author=Author.PERSON, note=event.note, unpriced=unpriced)
    stops.record_stop(model, source, f"{reason}\nNote: {event.note}")


def note(model: Model, event: Note) -> None:
    position, handoff = model.position, model.position.handoff
    _refuse_if_over(model.state, "given a note")
    if position.stop:
        raise RunStopped(f"The run is {model.state}, so no step would read the note.", "Resume it with that note.")
    model.record(Kind.NOTE, model.state, **model.attempt, author=Author.PERSON, note=event.text)
    position.handoff = evolve(handoff, notes=(*handoff.notes, event.text), unread=(*handoff.unread, event.text))


def add(model: Model, event: Add) -> None:
    position = model.position
    require_open_backlog(model.machine, position)
    position.plan = evolve(position.plan, total=position.plan.total + len(event.tasks))
    ids = one_line(", ".join(task.id for task in event.tasks), 500)
    reason = f"A person added {counted(len(event.tasks), 'task')}{', to start first' if event.first else ''}: {ids}."
    model.record(Kind.ADD, model.state, reason=reason, author=Author.PERSON, added=event.tasks, first=event.first)


def drop(model: Model, event: Drop) -> None:
    """Only record it. The task is counted as skipped by a `TaskMoved`, once the run is at work on its tasks."""
    require_open_backlog(model.machine, model.position)
    reason = "A person skipped a task that had not started."
    model.record(Kind.DROP, model.state, task=event.number, reason=reason, author=Author.PERSON, note=event.note)


def require_open_backlog(machine: Machine, position: Position) -> None:
    """Refuse a change to the tasks, unless they are known and the run has not gone on from them."""
    _refuse_if_over(position.state, "given other tasks")
    if not position.branch:
        raise InvalidArgument(
            f"The run {position.run_id} has no backlog of its own, so its tasks cannot be changed.",
            "Name the run of a backlog, or start a new run.",
        )
    if not position.plan.total:
        raise InvalidArgument(
            f"The run is in {position.state}, and its tasks are still to be planned.", "Try again once it has them."
        )
    if not (position.plan.has_next or controller.awaits_tasks(machine, position)):
        raise RunStopped(f"The run's tasks are over, and it is in {position.state}.", "Start a new run for more work.")


def _refuse_if_over(state: str, verb: str) -> None:
    if state in (COMPLETED, CANCELLED):
        raise RunStopped(f"The run is {state}, and cannot be {verb}.", "Start a new run for more work.")
