"""The five outcomes. An instance is always valid: a bad field raises `InvalidOutcome`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from operator import itemgetter
from typing import Any, ClassVar, Protocol

from attrs import AttrsInstance, field, frozen

from phasegate.contract import fields, sizes
from phasegate.contract.error_report import ErrorReport, sort_reports
from phasegate.contract.exceptions import InvalidArgument, InvalidOutcome
from phasegate.contract.fields import as_optional_text, as_optional_tuple, as_tuple, some_texts, text, texts
from phasegate.contract.tasks import GivenTask, StoredTask, TaskSpec, checked_tasks, packed
from phasegate.text.json_data import EMPTY, dumps, freeze, thaw


class Code(StrEnum):
    SUCCESS = "SUCCESS"
    FAILURE = "FAILURE"
    PARTIAL = "PARTIAL"
    TIMEOUT = "TIMEOUT"
    MISSING = "MISSING"


OPTIONAL = ("errors", "resolves", "return_to", "data", "tasks")
"""The optional fields. `tasks` belongs to SUCCESS alone."""

NO_CHECKPOINT = "No checkpoint was saved."
"""The checkpoint of a TIMEOUT that has none. The engine writes it, and never hands it to the next step."""

TOO_LARGE = (
    f"The report is larger than the limit of {sizes.OUTCOME_BYTES // sizes.MIB} MiB. "
    "Put long material in a file, and name the file."
)


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


class Dumpable(Protocol):
    """A Pydantic model."""

    def model_dump(self) -> dict[str, Any]: ...


Data = Mapping[str, Any] | _Dataclass | AttrsInstance | Dumpable
"""What may be given as an outcome's `data`. It is kept as JSON."""


def _as_given(data: Data | None) -> Mapping[str, Any]:
    """Tells a type checker that `data` takes more than it keeps."""
    return data  # type: ignore[return-value]


def frozen_data(given: object) -> Mapping[str, Any]:
    """An outcome's `data` as read-only JSON. Raises `InvalidOutcome`."""
    try:
        data = freeze({"data": given}, depth=sizes.DEPTH, size=sizes.OUTCOME_BYTES, convert=_json_of)["data"]
    except ValueError as error:
        raise InvalidOutcome([f"The report {error}."]) from None
    if data not in (None, "", []) and not isinstance(data, Mapping):
        raise InvalidOutcome([f"`data` must be an object, not {fields.kind_of(given)}."])
    return data or EMPTY


def _json_of(value: object) -> Any:
    from phasegate.contract.typed import json_of  # Only a program that gives its own objects pays for loading it.

    return json_of(value)


@frozen(kw_only=True, repr=False)
class _Outcome:
    code: ClassVar[Code]
    required: ClassVar[tuple[tuple[str, fields.Rule], ...]]

    errors: Sequence[ErrorReport] = ()
    resolves: Sequence[str] = ()
    return_to: str | None = None
    data: Mapping[str, Any] = field(default=EMPTY, hash=False, converter=_as_given)
    extra: Mapping[str, Any] = field(default=EMPTY, hash=False)
    """The report's other keys. They are kept in the trail and mean nothing to the engine."""

    def __attrs_post_init__(self) -> None:
        problems = self._problems()
        # The usual outcome has no optional field, and is seen to be small without being serialised.
        bare = self.errors == () and self.resolves == () and self.return_to is None
        bare = bare and self.data is self.extra is EMPTY
        if not bare:
            problems += self._settle_optional()
        small = problems or (bare and len(self.all_text()) < sizes.OUTCOME_BYTES // 8)
        if not small and len(dumps(self.to_dict()).encode()) > sizes.OUTCOME_BYTES:
            problems.append(TOO_LARGE)
        if problems:
            raise InvalidOutcome(problems)

    def _problems(self) -> list[str]:
        return fields.problems(self, self.required)

    def _settle_optional(self) -> list[str]:
        """Give the optional fields their read-only form, and name what is wrong with them."""
        errors, problems = sort_reports(self.errors)
        object.__setattr__(self, "errors", errors)
        object.__setattr__(self, "resolves", as_optional_tuple(self.resolves))
        object.__setattr__(self, "return_to", as_optional_text(self.return_to))
        problems += fields.problems(self, (("resolves", texts), ("return_to", fields.optional_text)))
        try:
            object.__setattr__(self, "data", frozen_data(self.data))
        except InvalidOutcome as error:
            return [*problems, *error.problems]
        if not isinstance(self.extra, Mapping) or not _KEYS[self.code].isdisjoint(self.extra):
            return [*problems, "`extra` must be an object of keys that the outcome does not have."]
        try:
            object.__setattr__(self, "extra", freeze(self.extra, depth=sizes.DEPTH, size=sizes.OUTCOME_BYTES) or EMPTY)
        except ValueError as error:
            return [*problems, f"The report {error}."]
        return problems

    def all_text(self) -> str:
        """The text of the required fields and of `tasks`, a line for each piece."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, without the optional fields that are absent."""
        data: dict[str, Any] = {"code": f"{self.code}"}
        for name in _FIELDS[self.code]:
            value = getattr(self, name)
            if value or name not in OPTIONAL:
                data[name] = list(value) if type(value) is tuple else value
        if "tasks" in data:
            data["tasks"] = [task if isinstance(task, str) else task.to_dict() for task in data["tasks"]]
        if self.errors:
            data["errors"] = [report.to_dict() for report in self.errors]
        if self.data:
            data["data"] = thaw(self.data)
        return data | thaw(self.extra) if self.extra else data

    def __repr__(self) -> str:
        names = [name for name in (*_FIELDS[self.code], "extra") if getattr(self, name) or name in _REQUIRED[self.code]]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


def _as_tasks(value: Iterable[GivenTask] | None) -> tuple[StoredTask, ...]:
    return as_optional_tuple(value)  # type: ignore[arg-type]


@frozen(repr=False)
class Success(_Outcome):
    """The step is done, and here is the evidence."""

    code = Code.SUCCESS
    required = (("summary", text), ("deliverables", texts), ("checks_passed", texts), ("observations", texts))

    summary: str
    deliverables: tuple[str, ...] = field(converter=as_tuple)
    checks_passed: tuple[str, ...] = field(converter=as_tuple)
    observations: tuple[str, ...] = field(converter=as_tuple)
    tasks: tuple[StoredTask, ...] = field(default=(), converter=_as_tasks, kw_only=True)
    """Texts. In a machine with a backlog, a task may also have an `id` and `needs`."""

    def _problems(self) -> list[str]:
        problems = fields.problems(self, self.required)
        if self.deliverables == self.checks_passed == ():
            problems.append("A SUCCESS needs evidence: list at least one of `deliverables` or `checks_passed`.")
        if self.tasks == ():
            return problems
        if isinstance(self.tasks, tuple) and any(isinstance(task, Mapping | TaskSpec) for task in self.tasks):
            try:
                object.__setattr__(self, "tasks", packed(checked_tasks(self.tasks)))
            except InvalidArgument as error:
                problems.append(f"In `tasks`: {error.message} {error.recovery}".strip())
        else:
            problems += fields.problems(self, [("tasks", texts)])
        return problems

    def all_text(self) -> str:
        tasks = (task if isinstance(task, str) else "\n".join((task.text, task.id)) for task in self.tasks)
        return "\n".join((self.summary, *self.deliverables, *self.checks_passed, *self.observations, *tasks))


@frozen(repr=False)
class Failure(_Outcome):
    """The step was tried and cannot pass as things stand."""

    code = Code.FAILURE
    required = (
        ("reason", text),
        ("attempted", some_texts),
        ("blocking_issues", some_texts),
        ("remediation", text),
    )

    reason: str
    attempted: tuple[str, ...] = field(converter=as_tuple)
    blocking_issues: tuple[str, ...] = field(converter=as_tuple)
    remediation: str

    def all_text(self) -> str:
        return "\n".join((self.reason, *self.attempted, *self.blocking_issues, self.remediation))


@frozen(repr=False)
class Partial(_Outcome):
    """Some of the step is done, and another turn can do more."""

    code = Code.PARTIAL
    required = (
        ("completed", texts),
        ("remaining", some_texts),
        ("percent", fields.percentage),
        ("reason", text),
    )

    completed: tuple[str, ...] = field(converter=as_tuple)
    remaining: tuple[str, ...] = field(converter=as_tuple)
    percent: float
    reason: str

    def all_text(self) -> str:
        return "\n".join((*self.completed, *self.remaining, self.reason))


@frozen(repr=False)
class Timeout(_Outcome):
    """Time ran out, and the checkpoint says where to go on."""

    code = Code.TIMEOUT
    required = (
        ("last_operation", text),
        ("timed_out_at", text),
        ("remaining", some_texts),
        ("checkpoint", text),
    )

    last_operation: str
    timed_out_at: str
    remaining: tuple[str, ...] = field(converter=as_tuple)
    checkpoint: str

    def all_text(self) -> str:
        return "\n".join((self.last_operation, self.timed_out_at, *self.remaining, self.checkpoint))


@frozen(repr=False)
class Missing(_Outcome):
    """The step needs something that only someone else can provide."""

    code = Code.MISSING
    required = (
        ("missing", some_texts),
        ("searched", some_texts),
        ("needed_for", text),
        ("alternatives", texts),
    )

    missing: tuple[str, ...] = field(converter=as_tuple)
    searched: tuple[str, ...] = field(converter=as_tuple)
    needed_for: str
    alternatives: tuple[str, ...] = field(converter=as_tuple)

    def all_text(self) -> str:
        return "\n".join((*self.missing, *self.searched, self.needed_for, *self.alternatives))


Outcome = Success | Failure | Partial | Timeout | Missing

CLASSES: dict[str, type[Outcome]] = {cls.code: cls for cls in (Success, Failure, Partial, Timeout, Missing)}
_REQUIRED = {code: tuple(name for name, _ in cls.required) for code, cls in CLASSES.items()}
_SETS = {code: {"code", *names} for code, names in _REQUIRED.items()}
_values_of = {code: itemgetter(*names) for code, names in _REQUIRED.items()}
_FIELDS = {code: (*names, *OPTIONAL[: None if code == Code.SUCCESS else -1]) for code, names in _REQUIRED.items()}
_KEYS = {code: frozenset(("code", *names, *OPTIONAL)) for code, names in _REQUIRED.items()}
_code_rule = fields.one_of(Code)


def outcome_from(data: Mapping[str, Any]) -> Outcome:
    """The outcome that `to_dict` would write as `data`. Names and types must be exact."""
    code = data.get("code", fields.ABSENT)
    if not isinstance(code, str) or code not in CLASSES:
        raise InvalidOutcome([f"`code` {_code_rule(code)}."])
    cls: Callable[..., Outcome] = CLASSES[code]
    if data.keys() == _SETS[code]:
        return cls(*_values_of[code](data))
    required = [data.get(name, fields.ABSENT) for name in _REQUIRED[code]]
    optional = {name: data[name] for name in OPTIONAL if name in data}
    optional["extra"] = {key: value for key, value in data.items() if key not in _KEYS[code]}
    problems = []
    if cls is not Success and optional.pop("tasks", None):
        problems.append(f"Only a SUCCESS can carry `tasks`: leave it out of a {code}.")
    try:
        outcome = cls(*required, **optional)
    except InvalidOutcome as error:
        problems = error.problems + problems
    if problems:
        raise InvalidOutcome(problems)
    return outcome


def gist(outcome: Outcome) -> str:
    """The one field that says most about an outcome."""
    if isinstance(outcome, Success):
        return outcome.summary
    if isinstance(outcome, Timeout):
        return outcome.last_operation
    if isinstance(outcome, Missing):
        return f"Missing: {'; '.join(outcome.missing)}"
    return outcome.reason
