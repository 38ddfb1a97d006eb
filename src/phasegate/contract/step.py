"""A step: all that whoever does the work is told."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Protocol, SupportsFloat, TypeVar, overload

from attrs import astuple, evolve, field, frozen

from phasegate.contract.events import Usage
from phasegate.contract.exceptions import InvalidArgument, InvalidOutcome, StoreError
from phasegate.contract.faults import Fault
from phasegate.contract.history import PastStep
from phasegate.contract.ledger import LedgerEntry
from phasegate.contract.meter import Meter, checked_usage
from phasegate.contract.outcomes import Failure, Outcome, Success, frozen_data
from phasegate.contract.progress import checked_progress
from phasegate.contract.results import FinishedTask, TypedState, latest, typed_data
from phasegate.contract.scans import FileBriefing
from phasegate.contract.tasks import TaskSpec
from phasegate.text.json_data import thaw

T = TypeVar("T")


@frozen
class Requirements:
    """What a state asks of a report, beyond its being a valid outcome."""

    instructions: str = ""
    verify: tuple[str, ...] = ()
    verify_deliverables: bool = False
    choices: Mapping[str, tuple[str, ...]] = field(factory=dict, hash=False)
    """The targets of each cell that lists several, by code."""
    planned_tasks: int = 0
    """The most `tasks` that a SUCCESS may carry here."""
    controller: str | None = None
    lists: Mapping[str, int] = field(factory=dict, hash=False)
    """The keys of a SUCCESS's `data` that must hold a list, for an `each`, with the most items of each."""
    data: tuple[Mapping[str, Any], ...] = field(default=(), hash=False)
    """The JSON Schemas that a SUCCESS's `data` must meet."""
    must_choose: tuple[str, ...] = ()
    """The codes whose reports must give `return_to` where their cell lists several targets."""
    linked_tasks: bool = False
    """Whether a planned task may have an `id` and `needs`."""
    when: Mapping[str, Mapping[str, str]] = field(factory=dict, hash=False)
    """A few words on when to pick each target, by code, where the machine gives them."""

    def omissions(self, code: str, return_to: object, data: object) -> list[str]:
        """What a report leaves out that this state asks of whoever does it."""
        found = self.data_problems(data) if (self.lists or self.data) and code == Success.code else []
        if code in self.must_choose and not return_to and (targets := self.choices.get(code)):
            found.append(f"A {code} here needs `return_to`: {' or '.join(targets)}.")
        return found

    def data_problems(self, given: object) -> list[str]:
        """What a SUCCESS's `data` lacks here."""
        try:
            data = frozen_data(given) if self.lists or self.data else {}
        except InvalidOutcome:  # The outcome says so itself.
            data = {}
        found = []
        for schema in self.data:
            from phasegate.contract.data_schema import mismatches

            found += mismatches(schema, data)
        for key, most in self.lists.items():
            items = data.get(key)
            if not isinstance(items, list | tuple):
                found.append(f"A SUCCESS here needs `data`, an object whose `{key}` is a list, even an empty one.")
            elif len(items) > most:
                found.append(f"`data.{key}` lists {len(items):,} items, and the limit is {most:,}.")
        return found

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
            elif not self.linked_tasks and any(isinstance(task, Mapping | TaskSpec) for task in tasks):
                problems.append("`tasks` must hold only text, not an object.")
        return problems


@frozen(slots=False)
class Briefing:
    """What a step's prompt, its schema and the reading of its reply need, beyond the step's public fields."""

    requirements: Requirements = Requirements()
    failures: Mapping[str, Failure] = field(factory=dict, hash=False)
    """Each FAILURE whose state has not passed since, the newest last."""
    rejected: Fault | None = None
    """Why the last report was rejected, if this attempt only asks for it again."""
    session_usage: Usage = field(factory=Usage)
    """What has been counted for the step's session so far."""
    needed: Mapping[str, str] = field(factory=dict, hash=False, kw_only=True)
    """The summary of each task that this one needs."""
    sent_back: tuple[str, ...] = field(default=(), kw_only=True)
    """Each objection with which a person has sent this task back, the newest last."""
    files: FileBriefing = field(factory=FileBriefing)
    after_tasks: bool = False
    """Whether the run, or an ancestor, has finished its last task."""
    rules: tuple[str, ...] = field(default=(), kw_only=True)
    """The paragraphs in which the judges tell their rules for the files."""
    seq: int = field(default=0, kw_only=True, eq=False)
    """The number of the run's last entry when the step was built."""


class StepSource(Protocol):
    """The callbacks that a `Step` uses for its prompt, schema, usage and checkpoints. Each is called only on demand."""

    @property
    def meter(self) -> Meter: ...
    def finished_tasks(self) -> tuple[FinishedTask, ...]: ...
    def history_for(self, step: Step) -> tuple[PastStep, ...]: ...
    def prompt_for(self, step: Step) -> str: ...
    def schema_for(self, step: Step) -> dict[str, Any]: ...
    def save_checkpoint(self, step: Step, text: str) -> None: ...
    def emit(self, step: Step, value: Any) -> None: ...
    def latest_checkpoint(self) -> str | None: ...


@frozen(slots=False)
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
    _errors: Iterable[LedgerEntry] = field(eq=tuple, repr=False)
    note: str | None
    """The note of the latest resume, until a step succeeds."""
    notes: tuple[str, ...]
    """All that people have said during this task, the newest last."""
    _briefing: Briefing = field(repr=False)
    _source: StepSource = field(repr=False, eq=False)
    session: str | None = None
    """The agent program's session to continue, for a re-ask or after PARTIAL or TIMEOUT."""
    fallback: bool = False
    """Whether this attempt is for the state's `fallback` to make."""
    path: str = ""
    """The whole way to the state from the root's machine, such as `REVIEW.security`. Handlers are keyed by it."""
    item: Any = field(default=None, hash=False)
    """Under an `each`, the item that this run is for."""
    cwd: str = ""
    """The folder to work in. In a backlog it is inside a clone."""

    @property
    def errors(self) -> tuple[LedgerEntry, ...]:
        """The open errors, P1 first. They are listed only when asked for, since a long run may have thousands."""
        return tuple(self._errors)

    @property
    def prompt(self) -> str:
        """The step in words, with the reply format."""
        return self._source.prompt_for(self)

    @property
    def schema(self) -> dict[str, Any]:
        """The reply's JSON Schema, in the form that strict structured output accepts."""
        return self._source.schema_for(self)

    @property
    def history(self) -> tuple[PastStep, ...]:
        """Every earlier outcome of this task, in order, each with its state. A child run has a history of its own."""
        return self._source.history_for(self)

    @property
    def tasks(self) -> tuple[FinishedTask, ...]:
        """After the last task, each task with what it achieved. Until then it is empty."""
        return self._source.finished_tasks() if self._briefing.after_tasks else ()

    @overload
    def data(self, state: TypedState[T]) -> T: ...
    @overload
    def data(self, state: str, cls: type[T]) -> T: ...
    def data(self, state: str | TypedState[T], cls: type[T] | None = None) -> T:
        """The `data` of that state's latest SUCCESS, among those that this step is told, as an instance of the type."""
        return typed_data(latest((task.outcomes for task in self.tasks), self.outcomes), state, cls)

    def add_usage(
        self, *, cost: SupportsFloat | None = None, input_tokens: int | None = None, output_tokens: int | None = None
    ) -> None:
        """Count US dollars and tokens toward this attempt, however it ends. Calls add up."""
        self._source.meter.add(checked_usage(cost, input_tokens, output_tokens))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, as commands and outside drivers get it."""
        plain = ("id", "run_id", "state", "kind", "goal", "task", "attempt", "wait", "timeout", "interrupted")
        return {name: getattr(self, name) for name in plain} | {
            "inputs": thaw(self.inputs),
            "outcomes": {state: outcome.to_dict() for state, outcome in self.outcomes.items()},
            "last": self.last and self.last.to_dict(),
            "feedback": self.feedback and self.feedback.to_dict(),
            "remaining": list(self.remaining),
            "checkpoint": self.checkpoint,
            "errors": [entry.to_dict() for entry in self.errors],
            "note": self.note,
            "notes": list(self.notes),
            "session": self.session,
            "fallback": self.fallback,
            "path": self.path,
            "cwd": self.cwd,
            "item": thaw(self.item),
            "tasks": [task.to_dict() for task in self.tasks],
            "prompt": self.prompt,
        }

    def save_checkpoint(self, text: str) -> None:
        """Record how far the work has got. It survives a timeout and, with a store, a crash."""
        self._source.save_checkpoint(self, text)

    def emit(self, value: object) -> None:
        """Send JSON data, such as tokens, to `run.follow(progress=True)` and the dashboard, without waiting."""
        self._source.emit(self, checked_progress(value))

    def __reduce__(self) -> tuple[Any, ...]:
        history = None
        with suppress(StoreError):
            history = self.history
        detached = _Detached(self.prompt, self.schema, self.tasks, history)
        return Step, astuple(evolve(self, source=detached), recurse=False)

    def __copy__(self) -> Step:
        return self


@frozen
class _Detached:
    """The source of a step that was pickled, and so has left its run behind."""

    prompt: str
    schema: dict[str, Any]
    tasks: tuple[FinishedTask, ...] = ()
    history: tuple[PastStep, ...] | None = None

    @property
    def meter(self) -> Meter:
        raise InvalidArgument("A copy of a step cannot count usage.", "Add it on the step that the run gave.")

    def finished_tasks(self) -> tuple[FinishedTask, ...]:
        return self.tasks

    def history_for(self, step: Step) -> tuple[PastStep, ...]:
        if self.history is None:
            raise StoreError("This step was copied from a run that did not have its history at hand.")
        return self.history

    def prompt_for(self, step: Step) -> str:
        return self.prompt

    def schema_for(self, step: Step) -> dict[str, Any]:
        return self.schema

    def save_checkpoint(self, step: Step, text: str) -> None:
        raise InvalidArgument("A copy of a step cannot save a checkpoint.", "Save it on the step that the run gave.")

    def emit(self, step: Step, value: Any) -> None:
        raise InvalidArgument("A copy of a step cannot emit progress.", "Emit it on the step that the run gave.")

    def latest_checkpoint(self) -> str | None:
        return None


def briefing_of(step: Step) -> Briefing:
    return step._briefing


def source_of(step: Step) -> StepSource:
    return step._source
