"""The model that the `transitions` machine moves while one event is decided."""

from typing import Any

from attrs import Factory, define

from phasegate.contract.events import ChildStopped
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Outcome
from phasegate.contract.trail import Entry, Kind, sparse_entry
from phasegate.definition.machine import Machine
from phasegate.engine.position import Position


@define
class Model:
    """A working copy of a position, and what the guards look at. If deciding raises, it is thrown away."""

    machine: Machine
    position: Position
    at: float
    entries: list[Entry] = Factory(list)
    """What the event has added to the trail so far."""
    first: dict[str, Any] = Factory(dict)
    """Fields that say something of the event as a whole. The first entry to be recorded takes them."""
    trigger: str = ""
    outcome: Outcome | None = None
    fault: Fault | None = None
    child_stopped: ChildStopped | None = None
    overruled: bool = False
    """Whether the outcome is a FAILURE that the engine put in place of a SUCCESS."""
    check_failed: bool = False
    stale: bool = False
    """Whether all that stands against a SUCCESS is that files changed after an earlier read-only state passed them."""
    shown: tuple[str, ...] = ()
    """The names of the concerns that were known before the attempt, if it left the files as they were."""
    cell: str = ""
    """The target that the outcome, or the person, picked."""
    streak: int = 0
    """How many outcomes in a row have had this one's code."""
    rule: str = ""
    """The rule that decided."""
    by_fallback: bool = False
    """Whether the attempt that the event is about is made by the state's fallback."""
    state: str = Factory(lambda self: self.position.state, takes_self=True)
    """What `transitions` moves. The rule that decides then copies it to the position."""

    @property
    def attempt(self) -> dict[str, Any]:
        """The fields of an entry that say which attempt it is about."""
        at = self.position
        return {"step": at.step, "attempt": at.attempt, "task": at.plan.current, "fallback": self.by_fallback}

    @property
    def next_wait(self) -> float:
        """The seconds before the retry that follows the fault, if one is left."""
        scheduled = self.machine.states[self.state].retry.waits[self.position.attempts.retries]
        return max(scheduled, self.fault.asked_wait(self.at) if self.fault else 0)

    def record(self, kind: Kind, source: str | None, **fields: Any) -> None:
        """Add an entry to the trail."""
        position = self.position
        position.seq += 1
        if not self.entries:
            fields |= self.first
        fields.update(run_id=position.run_id, seq=position.seq, at=self.at, kind=kind, source=source)
        self.entries.append(sparse_entry(fields))

    def record_move(self, kind: Kind, source: str, reason: str, **fields: Any) -> None:
        """Add an entry for the transition that has just been taken."""
        self.record(kind, source, target=self.state, rule=self.rule, reason=reason, **fields)
