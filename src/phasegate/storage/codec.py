"""Records to plain JSON data and back, with cattrs.

cattrs coerces by default: "abc" becomes a list of letters and None becomes "None". These hooks refuse.
"""

from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin

import attrs

from phasegate.contract import sizes
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import CLASSES, Failure, Outcome, Success, outcome_from
from phasegate.contract.step import Step
from phasegate.contract.trail import Entry, Kind, detailed_entry, entry_with
from phasegate.text.json_data import freeze, thaw

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")

_TRANSITION_KEYS = ("source", "code", "target", "rule", "reason", "outcome")


def _exactly(*types: type) -> Callable[[Any, Any], Any]:
    def hook(value: Any, wanted: type) -> Any:
        if type(value) not in types:
            raise TypeError(f"expected {types[0].__name__}, found {type(value).__name__}")
        # cattrs also sends a StrEnum to the hook for text.
        return wanted(value) if issubclass(wanted, StrEnum) else value

    return hook


def _is_tuple(annotation: Any) -> bool:
    return get_origin(annotation) is tuple and get_args(annotation)[-1] is ...


@cache
def _converter() -> "cattrs.Converter":
    import cattrs

    converter = cattrs.Converter(omit_if_default=True, forbid_extra_keys=True, detailed_validation=False)
    structure_list = _exactly(list, tuple)

    def structure_tuple(annotation: Any) -> Callable[[Any, Any], Any]:
        item = get_args(annotation)[0]
        return lambda value, _: tuple(converter.structure(part, item) for part in structure_list(value, list))

    def structure_outcome(value: Any, annotation: Any) -> Any:
        outcome = None if value is None else outcome_from(value)
        if not isinstance(outcome, annotation):
            raise TypeError(f"expected {annotation}, found {type(outcome).__name__}")
        return outcome

    def structure_entry(value: Any, _: Any) -> Entry:
        return entry_with(attrs.asdict(converter.structure(value, detailed_entry()), recurse=False))

    def unstructure_entry(entry: Entry) -> Any:
        return converter.unstructure(entry, detailed_entry())

    for kind, *also in ((str,), (int,), (bool,), (float, int)):
        converter.register_structure_hook(kind, _exactly(kind, *also))
    converter.register_structure_hook_factory(_is_tuple, structure_tuple)
    converter.register_unstructure_hook_func(_is_tuple, lambda value: [converter.unstructure(v) for v in value])
    converter.register_unstructure_hook(StrEnum, str)
    for outcome_type in (*CLASSES.values(), Outcome, Outcome | None):
        converter.register_structure_hook(outcome_type, structure_outcome)
        converter.register_unstructure_hook(outcome_type, lambda outcome: outcome and outcome.to_dict())
    converter.register_structure_hook(
        Outcome | Fault, lambda value, _: outcome_from(value) if "code" in value else from_data(value, Fault)
    )
    converter.register_structure_hook(ErrorReport, lambda value, _: ErrorReport.from_dict(value))
    converter.register_unstructure_hook(ErrorReport, ErrorReport.to_dict)
    converter.register_structure_hook_func(
        lambda t: t == Mapping[str, Any], lambda value, _: freeze(value, depth=2 * sizes.DEPTH, size=2**40)
    )
    converter.register_unstructure_hook_func(lambda t: t == Mapping[str, Any], thaw)
    for cls in (Success, Failure):
        # Their order has a meaning, and a host may sort an object's keys.
        converter.register_unstructure_hook_func(
            lambda t, cls=cls: t == Mapping[str, cls],  # type: ignore[misc,valid-type]
            lambda value: [[state, outcome.to_dict()] for state, outcome in value.items()],
        )
        converter.register_structure_hook_func(
            lambda t, cls=cls: t == Mapping[str, cls],  # type: ignore[misc,valid-type]
            lambda value, t: {state: structure_outcome(data, get_args(t)[1]) for state, data in dict(value).items()},
        )
    converter.register_structure_hook_func(lambda t: t is Entry, structure_entry)
    converter.register_unstructure_hook_func(lambda t: t is Entry, unstructure_entry)
    return converter


def to_data(record: object) -> Any:
    """A record as plain JSON data, without the fields that have their default."""
    return _converter().unstructure(record)


def from_data(data: object, cls: type[T]) -> T:
    """The record that `to_data` wrote. Raises ValueError if the data is anything else."""
    try:
        return _converter().structure(data, cls)
    except Exception as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error


def entry_data(entry: Entry) -> dict[str, Any]:
    """An entry as `log --json` prints it: a transition always has its six keys."""
    data: dict[str, Any] = to_data(entry)
    if entry.kind is Kind.TRANSITION:
        data |= {key: data.get(key) for key in _TRANSITION_KEYS}
    return data


def step_data(step: Step) -> dict[str, Any]:
    """A step as commands and outside drivers get it."""
    plain = ("id", "run_id", "state", "kind", "goal", "task", "attempt", "wait", "timeout", "interrupted")
    return {name: getattr(step, name) for name in plain} | {
        "inputs": thaw(step.inputs),
        "outcomes": {state: outcome.to_dict() for state, outcome in step.outcomes.items()},
        "last": step.last and step.last.to_dict(),
        "feedback": step.feedback and step.feedback.to_dict(),
        "remaining": list(step.remaining),
        "checkpoint": step.checkpoint,
        "errors": [entry.to_dict() for entry in step.errors],
        "note": step.note,
        "notes": list(step.notes),
        "prompt": step.prompt,
    }
