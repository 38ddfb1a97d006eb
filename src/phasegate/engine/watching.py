"""Keep what a run remembers of the files (`Files`) in step with its moves, and say when they must be scanned.

A *scan* is a snapshot of the files, which git names by a tree id, and a comparison with earlier snapshots. The engine
cannot take one. It gets one with each attempt's result, and asks for one between attempts by setting `Files.due`:
at the start, after a stop, during which a person may have edited anything, and before child runs start. The reason
matters, since a person's changes are accepted, while those of an attempt that was cut off are still to be judged.
`Files.unseen` tells the two apart.

A *seal* makes sure that the files which end a task are those that its gates passed. The first read-only state in a row
seals the tree that it is entered with, and the read-only states after it share that seal. A scan lists the paths that
differ from it. If there are any, a SUCCESS is overruled, and the run goes back to the state that made the seal, which
then makes a new one. Entering a state that may write drops the seal.

`follow` runs after every event, and has three parts: what the attempt or the person did, the end of a task, and the
state that was entered. A replay must arrive at the same `Files` as is stored, so none of them may decide differently.
"""

from collections.abc import Sequence

from attrs import evolve

from phasegate.contract.events import Add, ChildResumed, Drop, Event, Fork, Note, Result, Resume, Scanned, Withhold
from phasegate.contract.outcomes import Code, Failure, Missing
from phasegate.contract.scans import RED_BASE, Checkout, FileBriefing
from phasegate.contract.trail import Kind
from phasegate.definition.machine import HALTED, Machine
from phasegate.definition.seals import sealers
from phasegate.engine import concerns
from phasegate.engine.files import Due, Files, Seal
from phasegate.engine.model import Model
from phasegate.engine.position import Position
from phasegate.text.phrases import counted


def is_scan_due(machine: Machine, position: Position, *, watched: bool = False) -> bool:
    """Whether the files must be scanned before anyone starts on the current step.

    `watched` says that the run watches them with no file key of its own, which it does from its first scan on.
    """
    if not ((machine.watches_under(position.rules) or watched) and position.state in machine.states):
        return False
    files = position.files
    # A run that began before version 3 of the rules may have started with no scan.
    starts_late = not files.tree and (watched or not machine.watches_under(2))
    return bool(files.due or starts_late or files.checkout.is_unready or baselines_due(machine, position))


def wants_scan(machine: Machine, position: Position, *, watched: bool = False) -> bool:
    """Whether a driver scans before this attempt. In a backlog it always does, since the clone may be gone."""
    is_in_a_clone = bool(machine.backlog and position.state in machine.states)
    return is_in_a_clone or is_tree_wanted(machine, position, watched=watched)


def is_tree_wanted(machine: Machine, position: Position, *, watched: bool = False) -> bool:
    """Whether the files are snapshotted before this attempt. For a command they are, to tell what it changes itself."""
    state = machine.states.get(position.state)
    is_command = bool((machine.watches_under(position.rules) or watched) and state and state.kind == "run")
    return is_command or is_scan_due(machine, position, watched=watched)


def baselines_due(machine: Machine, position: Position) -> list[str]:
    """The `keep_tests` states whose command is to be run now. The commands before the first task may be set-up."""
    files = position.files
    if machine.states[position.state].kind == "run" and not (position.plan.current or files.adds_tests):
        return []
    tasks_own = machine.of_one_task.states if position.branch else ()
    keeping = (name for name, state in machine.states.items() if state.keep_tests and name not in tasks_own)
    return [name for name in keeping if files.adds_tests or name not in files.baselines]


def briefing(lineage: Sequence[Files]) -> FileBriefing:
    """What a step is told of the files, given what each run remembers, from the root down to the step's own."""
    return FileBriefing(
        changed=next((files.summary for files in reversed(lineage) if files.summary), ()),
        unjudged=lineage[-1].unjudged is not None,
        checkout=next((files.checkout for files in reversed(lineage) if files.checkout.base), None),
    )


def start(model: Model) -> None:
    files = Files(due=Due.AFRESH)  # A backlog may start at its controller, which is no working state.
    model.position.files = _entering(model, files, renews=False) if model.state in model.machine.states else files


def take_in_scan(model: Model, event: Scanned) -> None:
    """Take in a scan between attempts. No one has started on the step, so its own seal is of these files."""
    position, scan = model.position, event.scan
    concerns.take_in(model, scan)
    files, tests = position.files.seeing(scan), scan.findings.tests
    if files.seal and files.seal.state == model.state:
        files = evolve(files, seal=Seal(model.state, scan.tree))
    if tests:
        files = evolve(files, baselines={**files.baselines, **tests}, adds_tests=False, had_baseline=True)
    position.files = files
    if tests:
        reason = f"The baseline of {' and '.join(tests)} was taken."
    elif checkout := scan.findings.checkout:
        reason = _readied(checkout, scan.findings.afresh)
    elif scan.changed:
        reason = f"{counted(len(scan.changed), 'file')} changed between attempts."
    else:
        reason = "The files were looked at."
    model.record(Kind.LOOK, model.state, task=position.plan.current, reason=reason, warning=event.warning, **scan.facts)


def _readied(checkout: Checkout, is_bare: bool) -> str:
    if is_bare:
        return f"The clone is at {checkout.base[:10]}."
    if checkout.replaces:
        conflicts = counted(len(checkout.marked + checkout.overridden), "conflict")
        return f"The work was merged with {checkout.base[:10]}, with {conflicts}."
    return "The clone has the work." if checkout.start else "The clone is to be made again."


def follow(model: Model, before: Position, event: Event) -> None:
    """Bring the run's `Files` up to date with an event that has been decided."""
    files = _after_event(model, model.position.files, before, event)
    task, files = files, _after_controller(model, files, before, event)
    if model.machine.has_backlog and files.checkout.is_behind:  # A state outside the tasks has landed its change.
        files = evolve(files, concerns=())
    if task.earlier_concerns or (task.concerns and not files.concerns):
        lasting = (c for c in task.concerns if (c.accepted_by or c.goes_up) and not files.concerns)
        ended = (evolve(c, task=before.plan.current) for c in lasting)
        files = evolve(files, earlier_concerns=(*task.earlier_concerns, *ended))
    if state := model.machine.states.get(model.state):
        repeats = state.kind == "run" and isinstance(event, Result)
        comes_anew = model.state != before.state and not _is_amid_children(model, before)
        files = _entering(model, files, renews=repeats or comes_anew)
        if state.delegation and model.position.step != before.step:
            files = evolve(files, due=files.due or Due.PLAIN)
    model.position.files = files


def _after_event(model: Model, files: Files, before: Position, event: Event) -> Files:
    match event:
        case Result():
            return _after_attempt(model, files, before.state, event)
        case Resume(fresh=True):
            return _given_up(files, event)
        case Resume():
            return _after_resume(model, files, before, event) if before.stop else files
        case ChildResumed():
            return evolve(files, waived=files.waived or _halted_in_must_change(model, before))
        case Scanned() | Note() | Add() | Drop() | Fork() | Withhold():
            return files
    return evolve(files, unseen=True)


def _after_controller(model: Model, files: Files, before: Position, event: Event) -> Files:
    """Forget what belonged to a task, if the event has taken the run to its controller or through it."""
    if not (controller := model.machine.controller):
        return files
    if model.position.branch and any(entry.target == controller.name for entry in model.entries):
        return Files(due=Due.AFRESH, memory=files.memory)  # Later states get a new clone, at the tasks' last commit.
    if not any(entry.source == controller.name for entry in model.entries):
        return files
    skipped = isinstance(event, Resume) and event.skip
    return files.for_next_task(skipped=skipped) if before.plan.current or skipped else evolve(files, seal=None)


def _after_attempt(model: Model, files: Files, source: str, result: Result) -> Files:
    files = evolve(
        files, unseen=result.scan is None, unjudged=result.unjudged or (files.unjudged if files.due else None)
    )
    if files.checkout.base and model.machine.is_landing(source) and isinstance(result.content, Failure):
        files = evolve(files, checkout=evolve(files.checkout, is_behind=True))
    if model.entries[0].code is not Code.SUCCESS:
        return files
    tests = result.scan.findings.tests if result.scan else {}
    adds_tests = files.adds_tests or model.machine.states[source].has_own_protect
    return evolve(files, passed={**files.passed, **tests}, adds_tests=adds_tests)


def _given_up(files: Files, event: Resume) -> Files:
    """What a task that starts again remembers: enough to put its work under a ref, and whether the base was red."""
    checkout = evolve(files.checkout, is_given_up=bool(files.checkout.base), is_behind=False, has_resolved=False)
    memory = {name: text for name, text in files.memory.items() if name == RED_BASE}
    return Files(files.tree, due=Due.AFRESH, unprotected=event.unprotect, checkout=checkout, memory=memory)


def _after_resume(model: Model, files: Files, before: Position, event: Resume) -> Files:
    waives = _halted_in_must_change(model, before) and isinstance(before.handoff.last, Missing)
    due = None if _is_amid_children(model, before) else Due.PLAIN if files.unseen else Due.STOPPED
    return evolve(
        files,
        due=files.due or (due if files.tree else Due.AFRESH),
        waived=files.waived or waives,
        unprotected=files.unprotected or event.unprotect,
        unjudged=files.unjudged if model.position.step == before.step and not event.machine else None,
    )


def _halted_in_must_change(model: Model, before: Position) -> bool:
    state = model.machine.states.get(before.stop.error.origin or "") if before.stop else None
    return bool(before.state == HALTED and state and state.must_change)


def _is_amid_children(model: Model, before: Position) -> bool:
    """Whether the run goes back to children that it has started. Some may have passed the files that its seal has."""
    is_same_step = before.stop is not None and model.position.step == before.step
    return is_same_step and model.state in model.machine.delegations and before.files.unseen


def _entering(model: Model, files: Files, *, renews: bool) -> Files:
    """`renews` says that the run has come to its state anew, so that a seal of the state's own is made again."""
    name, seal = model.state, files.seal
    state = model.machine.states[name]
    if not state.read_only:
        seal = None
    elif not seal or seal.state not in sealers(model.machine)[name] or (renews and seal.state == name):
        seal = Seal(name, files.tree)
    return evolve(files, seal=seal, entered={name: files.tree, **files.entered} if state.must_change else files.entered)
