"""A step: all that whoever does the work is told."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from attrs import field, frozen

from phasegate.contract.faults import Fault
from phasegate.contract.ledger import LedgerEntry
from phasegate.contract.outcomes import Failure, Outcome, Success


@frozen
class Terms:
    """What a state asks of a report, beyond its being a valid outcome."""

    instructions: str = ""
    verify: tuple[str, ...] = ()
    verify_deliverables: bool = False
    choices: Mapping[str, tuple[str, ...]] = field(factory=dict, hash=False)
    """The targets of each cell that lists several, by code."""
    planned_tasks: int = 0
    """The most `tasks` that a SUCCESS may carry here."""
    controller: str | None = None

    def problems(self, code: str, return_to: object, tasks: object) -> list[str]:
        """What is wrong with a report's `return_to` and `tasks` in this state."""
        problems = []
        targets = self.choices.get(code)
        if targets and return_to and isinstance(return_to, str) and return_to not in targets:
            allowed = " or ".join(targets)
            problems.append(f"`return_to` must be {allowed} for a {code} here, not {return_to[:60]!r}.")
        if code == Success.code and tasks and isinstance(tasks, list | tuple):
            if not self.planned_tasks or (targets and (return_to or targets[0]) != self.controller):
                problems.append("This step cannot plan tasks: leave `tasks` out.")
            elif len(tasks) > self.planned_tasks:
                problems.append(f"`tasks` lists {len(tasks)} tasks, and the limit is {self.planned_tasks}.")
        return problems


class StepSource(Protocol):
    """The run behind a step. It builds the prompt and the schema only if they are asked for."""

    def prompt_for(self, step: Step) -> str: ...
    def schema_for(self, step: Step) -> dict[str, Any]: ...
    def save_checkpoint(self, step: Step, text: str) -> None: ...


@frozen(weakref_slot=False)
class Step:
    id: str
    """The same on every attempt: an idempotency key."""
    run_id: str
    state: str
    kind: str
    """`agent`, `run` or `manual`."""
    goal: str
    task: str | None
    inputs: Mapping[str, Any] = field(hash=False)
    attempt: int
    wait: float
    """The seconds to wait before starting. 0 unless this is a retry."""
    timeout: float | None
    interrupted: bool
    """Whether this attempt was started before and cut off."""
    outcomes: Mapping[str, Success] = field(hash=False)
    """Each state's latest SUCCESS, in this task and before the first task."""
    last: Outcome | None
    feedback: Failure | None
    """The FAILURE that sent work back, until the state that raised it passes."""
    remaining: tuple[str, ...]
    checkpoint: str | None
    errors: tuple[LedgerEntry, ...]
    note: str | None
    """The latest resume's, until a step succeeds."""
    notes: tuple[str, ...]
    """All that people have said during this task, the newest last."""
    # The rest is for the prompt and the reply reader.
    _terms: Terms = field(repr=False)
    _failures: Mapping[str, Failure] = field(repr=False, hash=False)
    _rejected: Fault | None = field(repr=False)
    _source: StepSource = field(repr=False, eq=False)

    @property
    def prompt(self) -> str:
        """The step in words, with the reply format."""
        return self._source.prompt_for(self)

    @property
    def schema(self) -> dict[str, Any]:
        """The reply's JSON Schema, in the form that strict structured output accepts."""
        return self._source.schema_for(self)

    def save_checkpoint(self, text: str) -> None:
        """Record how far the work has got. It survives a timeout and, with a store, a crash."""
        self._source.save_checkpoint(self, text)
