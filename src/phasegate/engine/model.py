"""The scratch model that the `transitions` machine moves while one event is decided."""

from __future__ import annotations

from typing import Any

from attrs import asdict

from phasegate.contract.exit_codes import EXIT_SUCCESS
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Outcome
from phasegate.contract.trail import Entry, Kind, entry_with
from phasegate.definition.machine import COMPLETED, Machine
from phasegate.engine.position import Position


class Turn:
    """A working copy of a position, and what the guards look at. If deciding raises, it is thrown away."""

    __slots__ = (
        "at",
        "cell",
        "entries",
        "fault",
        "machine",
        "next",
        "outcome",
        "overruled",
        "reopens",
        "rule",
        "state",
        "streak",
    )

    def __init__(self, machine: Machine, position: Position, at: float) -> None:
        self.machine = machine
        self.at = at
        self.state = position.state
        self.next = position.copy()
        self.entries: list[Entry] = []
        self.outcome: Outcome | None = None
        self.fault: Fault | None = None
        self.overruled = False
        self.reopens = False
        """Whether a check failed, which is work to be put right."""
        self.cell = ""
        """The target that the outcome, or the person, picked."""
        self.streak = 0
        self.rule = ""
        """The rule that decided."""

    def fire(self, trigger: str) -> bool:
        """Let the machine decide. False if no rule holds."""
        moved: bool = self.machine.engine.events[trigger].trigger(self)
        self.next.state = self.state
        return moved

    def record(self, kind: Kind, source: str | None, **fields: Any) -> None:
        """Add an entry to the trail."""
        self.next.seq += 1
        fields |= {"run_id": self.next.run_id, "seq": self.next.seq, "at": self.at, "kind": kind, "source": source}
        self.entries.append(entry_with(fields))

    def amend(self, **fields: Any) -> None:
        """Add to the last entry."""
        self.entries[-1] = entry_with(asdict(self.entries[-1], recurse=False) | fields)

    def record_move(self, kind: Kind, source: str, reason: str, **fields: Any) -> None:
        """Add an entry for the transition that has just been taken."""
        self.record(kind, source, target=self.state, rule=self.rule, reason=reason, stop_code=self.stop_code, **fields)

    @property
    def stop_code(self) -> int | None:
        """That of a completed run. Any other stop's is added once it is settled."""
        return EXIT_SUCCESS if self.state == COMPLETED else None

    @property
    def attempt(self) -> dict[str, Any]:
        """The fields of an entry that say which attempt it is about."""
        return {"step": self.next.step, "attempt": self.next.attempt, "task": self.next.plan.current}
