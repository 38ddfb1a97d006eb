"""Move a run that is between steps to a new definition of its machine."""

from phasegate.contract.events import Resume
from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import RESUMABLE, STOPS, Machine
from phasegate.engine.items import require_input_lists
from phasegate.runtime.callbacks import checked_machine
from phasegate.runtime.live import LiveTree
from phasegate.tree.acts import ResumeWith
from phasegate.tree.fork import require_fit
from phasegate.tree.node import Node

_LATER = "Let it go on under its own definition."
_RESUME = "Give it the new machine as you resume it: `run.resume(note, machine=machine)`."
_OVER = "It has no step left, so it needs no upgrade."


def upgrade(live: LiveTree, run_id: str, machine: Machine) -> None:
    checked_machine(machine)
    with live.backend.claim(live.tree):
        live.refresh()
        run = (tree := live.tree)[run_id]
        if machine == run.machine:
            return
        if run.state in STOPS and not (run.parent or run.machine.backlog):
            remedy = _RESUME if run.state in RESUMABLE else _OVER
            raise InvalidArgument(f"The run {run_id} cannot be upgraded: it is {run.state}.", remedy)
        if obstacle := _obstacle(run, machine):
            raise InvalidArgument(f"The run {run_id} cannot be upgraded: {obstacle}.", _LATER)
        require_fit(run, machine, list(live.entries(run)), "the run", _LATER)
        require_input_lists(machine, run.assignment.inputs)
        live.commit(run_id, ResumeWith(Resume("", machine=machine.digest), machine), live.step(tree, run))


def _obstacle(run: Node, new: Machine) -> str | None:
    old, state = run.machine, run.state
    if run.parent or old.backlog or new.backlog:
        return "it is a child run or a backlog"
    if new.name != old.name:
        return f"its machine is named {old.name}, not {new.name}"
    if run.position.attempts.starts or state in old.delegations:
        return f"its step in {state} has begun"
    if state in new.states and new.states[state].kind != old.states[state].kind:
        return f"{state} is another kind of state in the new machine"
    if new.watches != old.watches:
        return "only one of the two machines watches the files"
    return None
