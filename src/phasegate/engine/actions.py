"""What a driver does next. The blocking, the async and the Temporal driver only carry it out."""

from collections.abc import Container
from enum import Enum, auto

from phasegate.definition.machine import Machine
from phasegate.engine.position import Position
from phasegate.engine.routing import is_withheld


class Action(Enum):
    IDLE = auto()
    """Nothing: the run has stopped, or its step is for someone else to report, or for children to do."""
    WAIT = auto()
    """Let `step.wait` pass, since this attempt is a retry. Then ask again."""
    WITHHOLD = auto()
    """Do not start the state's command: it may commit or deploy, and could not pass."""
    PERFORM = auto()
    """Make an attempt."""


def next_action(machine: Machine, position: Position, handled: Container[str] = (), *, waited: bool = False) -> Action:
    """`handled` has the states that a handler does. `waited` says that the wait before this attempt is over."""
    state = machine.states.get(position.state)
    if state and state.delegation:
        return Action.WITHHOLD if state.delegation.runs_commands and is_withheld(machine, position) else Action.IDLE
    if state is None or not (state.command or state.name in handled):
        return Action.IDLE
    if position.attempt > 1 and not waited:
        return Action.WAIT
    if state.kind == "run" and state.name not in handled and is_withheld(machine, position):
        return Action.WITHHOLD
    return Action.PERFORM
