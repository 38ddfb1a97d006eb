"""Which of a run's moves a person is to hear of, and why."""

from enum import StrEnum

from attrs import frozen

from phasegate.contract.trail import RETRY_RULES, Entry
from phasegate.definition.machine import COMPLETED, FAILED, RESUMABLE, Machine
from phasegate.engine.children import is_stopped_by_a_child
from phasegate.engine.position import Position


class Occasion(StrEnum):
    WAITING = "waiting"
    STOPPED = "stopped"
    COMPLETED = "completed"
    RED_BASE = "red-base"


@frozen
class Notice:
    """What the root machine's `notify` is told of one run of its tree, or its `on_stop` of the root."""

    at: Position
    task: str
    for_on_stop: bool = False
    red_base: str | None = None
    """What is wrong with the commit that a backlog starts from, if that is the news."""

    @property
    def id(self) -> str:
        """The same each time that it is sent."""
        return f"{self.at.run_id}#{self.at.seq}"

    @property
    def event(self) -> Occasion:
        if self.red_base:
            return Occasion.RED_BASE
        if self.at.stop:
            return Occasion.STOPPED
        return Occasion.COMPLETED if self.at.state == COMPLETED else Occasion.WAITING


def is_worth_telling(machine: Machine, position: Position, entry: Entry, *, is_child: bool) -> bool:
    """`entry` is the last of those that brought the run to this position."""
    if entry.stop_code is None:
        state = machine.states.get(entry.target or "")
        return state is not None and state.kind == "manual" and entry.rule not in RETRY_RULES
    return not is_child or child_needs_a_person(machine, position)


def child_needs_a_person(machine: Machine, position: Position) -> bool:
    """Whether a child has stopped on its own account. One that FAILED is for its join to route, unless it is a task."""
    is_routed = position.state == FAILED and not machine.is_task
    return position.state in RESUMABLE and not is_routed and not is_stopped_by_a_child(position)


def reason_at(position: Position) -> str:
    """Why a run does not go on, in one line: it has stopped, is complete, or stands at a manual state."""
    if position.stop:
        return position.stop.error.message.partition("\n")[0]
    return "The run is complete." if position.state == COMPLETED else f"{position.state} waits for a person's approval."
