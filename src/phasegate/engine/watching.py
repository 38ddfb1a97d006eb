"""Keep what a run remembers of the files in step with its moves, and say when they must be looked at."""

from __future__ import annotations

from attrs import evolve

from phasegate.contract.events import Event, Look, Note, Result, Resume, Withhold
from phasegate.contract.outcomes import Code, Missing
from phasegate.contract.sights import FileBriefing
from phasegate.contract.trail import Kind
from phasegate.definition.machine import HALTED, Machine
from phasegate.definition.seals import sealers
from phasegate.engine.files import Due, Files, Seal
from phasegate.engine.model import Model
from phasegate.engine.position import Position
from phasegate.text.phrases import counted


def is_look_due(machine: Machine, position: Position) -> bool:
    """Whether the files must be looked at before anyone starts on the current step."""
    if not (machine.watches and position.state in machine.states):
        return False
    return bool(position.files.due or baselines_due(machine, position))


def wants_look(machine: Machine, position: Position) -> bool:
    """Whether a driver looks before this attempt. A command is judged by what it changes itself, so it always does."""
    state = machine.states.get(position.state)
    return is_look_due(machine, position) or bool(machine.watches and state and state.kind == "run")


def baselines_due(machine: Machine, position: Position) -> list[str]:
    """The `keep_tests` states whose command is to be run now. The commands before the first task may be set-up."""
    files = position.files
    if machine.states[position.state].kind == "run" and not (position.plan.current or files.adds_tests):
        return []
    keeping = (name for name, state in machine.states.items() if state.keep_tests)
    return [name for name in keeping if files.adds_tests or name not in files.baselines]


def briefing(machine: Machine, position: Position) -> FileBriefing:
    state, files = machine.states[position.state], position.files
    return FileBriefing(
        must_change=state.must_change and not files.waived,
        read_only=state.read_only,
        protect=() if files.unprotected else state.protect,
        keeps_tests=not files.unprotected and any(other.keep_tests for other in machine.states.values()),
        changed=files.summary,
        unjudged=files.unjudged is not None,
    )


def start(model: Model) -> None:
    model.position.files = _entering(model, Files(due=Due.AFRESH), renews=False)


def look(model: Model, event: Look) -> None:
    """Take in a look between attempts. No one has started on the step, so its own seal is of this tree."""
    position, sight = model.position, event.sight
    files, tests = position.files.seeing(sight), sight.findings.tests
    if files.seal and files.seal.state == model.state:
        files = evolve(files, seal=Seal(model.state, sight.tree))
    if tests:
        files = evolve(files, baselines={**files.baselines, **tests}, adds_tests=False, had_baseline=True)
    position.files = files
    if tests:
        reason = f"The baseline of {' and '.join(tests)} was taken."
    elif sight.changed:
        reason = f"{counted(len(sight.changed), 'file')} changed between attempts."
    else:
        reason = "The files were looked at."
    model.record(
        Kind.LOOK, model.state, task=position.plan.current, reason=reason, warning=event.warning, **sight.facts
    )


def follow(model: Model, before: Position, event: Event) -> None:
    """After any event: what the attempt or the person did, then the end of a task, then the state that was entered."""
    position, controller = model.position, model.machine.controller
    files = position.files
    if isinstance(event, Result):
        files = _after_attempt(model, files, before.state, event)
    elif isinstance(event, Resume):
        files = _after_resume(model, files, before, event) if before.stop else files
    elif not isinstance(event, Look | Note | Withhold):
        files = evolve(files, unseen=True)
    if controller and any(entry.source == controller.name for entry in model.entries):
        skipped = isinstance(event, Resume) and event.skip
        files = files.for_next_task(skipped=skipped) if before.plan.current or skipped else evolve(files, seal=None)
    if state := model.machine.states.get(model.state):
        repeats = state.kind == "run" and isinstance(event, Result)
        files = _entering(model, files, renews=repeats or model.state != before.state)
    position.files = files


def _after_attempt(model: Model, files: Files, source: str, result: Result) -> Files:
    files = evolve(files, unseen=result.sight is None, unjudged=result.unjudged)
    if model.entries[0].code is not Code.SUCCESS:
        return files
    tests = result.sight.findings.tests if result.sight else {}
    adds_tests = files.adds_tests or model.machine.states[source].has_own_protect
    return evolve(files, passed={**files.passed, **tests}, adds_tests=adds_tests)


def _after_resume(model: Model, files: Files, before: Position, event: Resume) -> Files:
    assert before.stop
    halted_in = model.machine.states.get(before.stop.error.origin or "") if before.state == HALTED else None
    waives = bool(halted_in and halted_in.must_change and isinstance(before.handoff.last, Missing))
    return evolve(
        files,
        due=files.due or (Due.UNSEEN if files.unseen else Due.STOPPED),
        waived=files.waived or waives,
        unprotected=files.unprotected or event.unprotect,
        unjudged=files.unjudged if model.position.step == before.step and not event.machine else None,
    )


def _entering(model: Model, files: Files, *, renews: bool) -> Files:
    """`renews` says that the run has come to its state anew, so that a seal of the state's own is made again."""
    name, seal = model.state, files.seal
    state = model.machine.states[name]
    if not state.read_only:
        seal = None
    elif not seal or seal.state not in sealers(model.machine)[name] or (renews and seal.state == name):
        seal = Seal(name, files.tree)
    return evolve(files, seal=seal, entered={name: files.tree, **files.entered} if state.must_change else files.entered)
