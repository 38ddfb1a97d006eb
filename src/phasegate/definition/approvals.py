"""Which states are a person's approval of the files, and which gates lead up to each."""

from phasegate.contract.outcomes import Code
from phasegate.definition.graph import predecessors, reachable
from phasegate.definition.machine import Machine, State
from phasegate.definition.reviewers import is_gate, is_reviewer


def is_approval(machine: Machine, state: State, *, watched: bool = False) -> bool:
    """Whether a person passes the files here as they are. False where a person is meant to edit them.

    A branch is never one, since the gates are its parent's: the state that it is a branch of is the approval.
    `watched` says that a run above watches the files, so that the machine needs no file key of its own.
    """
    if not (machine.watches or watched) or machine.is_branch:
        return False
    if how := state.delegation:
        kinds = how.kinds
        only_looks = is_gate(machine, state) or (kinds == {"manual"} and _follows_work(machine, state))
        return "manual" in kinds and only_looks and not state.must_change
    if state.kind != "manual" or not is_reviewer(machine, state, strict=True):
        return False
    return is_gate(machine, state) or _follows_work(machine, state)


def approvals_in(machine: Machine) -> list[str]:
    """The states that are approvals in a run that watches the files."""
    return [name for name, state in machine.states.items() if is_approval(machine, state, watched=True)]


def _follows_work(machine: Machine, state: State) -> bool:
    """Whether a SUCCESS leads to the state. One that starts the work, or only mends a FAILURE, has none to approve."""
    controller = machine.controller
    if state.name in (machine.initial, controller and controller.task):
        return False
    others = (other for other in machine.states.values() if other is not state)
    is_last = controller is not None and controller.finished == state.name
    return is_last or any(state.name in other.on[Code.SUCCESS] for other in others)


def gates_before(machine: Machine, name: str) -> list[str]:
    """The state, and the unbroken rows of gates whose SUCCESSes lead to it. Any other state might deploy or edit."""
    gates = [state.name for state in machine.states.values() if is_gate(machine, state)]
    return list(reachable([name], predecessors(gates, lambda gate: machine.states[gate].on[Code.SUCCESS])))
