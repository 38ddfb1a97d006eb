"""Hold the type that one declaration hands on against the type that another takes, as far as both are known."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args, get_type_hints

from phasegate.workflow.signatures import Unfit, class_of, is_list, is_record, name_of
from phasegate.workflow.states import WorkflowState

_SCALARS = (str, int, float, bool)


def item_type(source: object, field: str | None) -> Any:
    """The type of the items that `each` takes from a state, or `Any`."""
    listed = source._whole_type if isinstance(source, WorkflowState) else None
    if field and is_record(listed):
        with suppress(NameError):  # The field's type cannot be read, so it is not known.
            listed = get_type_hints(listed).get(field)
    return _element(listed) if is_list(listed) else Any


def require_match(given: Any, wanted: Any, giver: str, taker: str) -> None:
    if _differ(given, wanted):
        raise Unfit(f"{taker} {name_of(wanted)}, and {giver} {name_of(given)}. Change one.")


def _element(kind: Any) -> Any:
    return next(iter(get_args(kind)), Any)


def _differ(given: Any, wanted: Any) -> bool:
    """The value goes through JSON, so a record can be taken as a dict, and text as a date or a path."""
    if is_list(given) and is_list(wanted):
        return _differ(_element(given), _element(wanted))
    if not all(kind in _SCALARS or is_list(kind) or is_record(kind) for kind in (given, wanted)):
        return False
    classes = [class_of(kind) for kind in (given, wanted)]
    if any(issubclass(cls, Mapping) for cls in classes) and is_record(given) and is_record(wanted):
        return False
    return not (wanted in classes[0].__mro__ or classes[0] is classes[1] or (given, wanted) == (int, float))
