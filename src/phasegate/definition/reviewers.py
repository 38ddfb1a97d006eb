"""Which states review a task's concerns, and where a task is too near its end for any review to come."""

from collections.abc import Iterable

from phasegate.contract.outcomes import Code
from phasegate.definition.graph import reachable
from phasegate.definition.machine import COMPLETED, Machine, State


def is_gate(machine: Machine, state: State) -> bool:
    """Whether the state judges the work: it is listed under `gates`, only looks, or guards the tests."""
    return bool(state.read_only or state.keep_tests or state.name in machine.gates)


def is_strict(machine: Machine) -> bool:
    """Whether only a person may accept a concern."""
    return any(state.keep_tests == "strict" for state in machine.paths().values())


def is_reviewer(machine: Machine, state: State, *, strict: bool) -> bool:
    """Whether a SUCCESS here accepts the concerns that were shown. A person who does the work accepts none."""
    if not state.read_only:
        worker = machine.controller.task if machine.controller else machine.initial
        return state.kind == "manual" and state.name != worker and not state.must_change
    kinds = state.delegation.kinds if state.delegation else {state.kind}
    return "manual" in kinds or ("agent" in kinds and not strict)


def ahead(machine: Machine, first: str, *, avoiding: str | None = None) -> list[str]:
    """The states that SUCCESSes lead through from `first`, with the controller or the stop that ends each way."""

    def onward(name: str) -> Iterable[str]:
        return machine.states[name].on[Code.SUCCESS] if name in machine.states and name != avoiding else ()

    return list(reachable([first], onward))


def is_end(machine: Machine, name: str) -> bool:
    """Whether a task's work is final once the run gets there."""
    return name in (COMPLETED, machine.controller and machine.controller.name) or machine.is_landing(name)


def is_reviewed_after(machine: Machine, name: str, *, strict: bool) -> bool:
    """Whether a reviewer comes between a state's SUCCESS and the end of its task."""
    later = (machine.states[each] for each in ahead(machine, name) if each != name and each in machine.states)
    return any(is_reviewer(machine, state, strict=strict) for state in later)


def lands_at_once(machine: Machine, name: str) -> bool:
    """Whether the state is outside a backlog's tasks, so that what has changed lands with its own SUCCESS."""
    return machine.has_backlog and name not in machine.of_one_task.states


def is_last_chance(machine: Machine, source: str, target: str) -> bool:
    """Whether this SUCCESS leads to the task's end, or to a last command, which may commit or deploy the work."""
    if not machine.watches or machine.is_branch or machine.is_landing(source):
        return False
    if lands_at_once(machine, source):
        return True
    if (controller := machine.controller) and target == controller.name:
        return source in ahead(machine, controller.task)
    if is_end(machine, target):
        return True
    later = [machine.states[name] for name in ahead(machine, target) if name in machine.states]
    is_judged = (s.kind != "run" or is_gate(machine, s) for s in later if not machine.is_landing(s.name))
    return bool(later) and not any(is_judged)
