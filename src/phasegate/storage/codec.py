"""Records to JSON data and back, with cattrs, by the keys in `formats`.

cattrs coerces by default: "abc" becomes a list of letters and None becomes "None". These hooks refuse.
"""

from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from itertools import compress, repeat
from operator import ne
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin

import attrs

from phasegate.contract import sizes
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.faults import Fault
from phasegate.contract.ledger import Entries, LedgerEntry
from phasegate.contract.outcomes import CLASSES, Outcome, outcome_from
from phasegate.contract.tasks import StoredTask, TaskSpec
from phasegate.storage.formats import KEYS, RENAMED
from phasegate.text.json_data import freeze, thaw

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")

Read = Callable[[Any, Any], Any]
Write = Callable[[Any], Any]


def to_data(record: object) -> Any:
    """A record as JSON data, without the keys that can be left out."""
    return _converter().unstructure(record)


def from_data(data: object, cls: type[T]) -> T:
    """The record that `to_data` wrote, in this release or an earlier one. Raises ValueError for anything else."""
    try:
        return _converter().structure(data, cls)
    except Exception as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error


@cache
def _converter() -> "cattrs.Converter":
    import cattrs

    converter = cattrs.Converter(omit_if_default=True, forbid_extra_keys=True, detailed_validation=False)
    for kind, *also in ((str,), (int,), (bool,), (float, int)):
        converter.register_structure_hook(kind, _exactly(kind, *also))
    converter.register_unstructure_hook(StrEnum, str)
    for applies, reader, writer in (
        (KEYS.__contains__, _record_reader, _record_writer),
        (_is_list, _list_reader, _list_writer),
        (_is_ordered, _pairs_reader, _pairs_writer),
    ):
        converter.register_structure_hook_factory(applies, reader)
        converter.register_unstructure_hook_factory(applies, writer)
    for outcome_type in (*CLASSES.values(), Outcome, Outcome | None):
        converter.register_structure_hook(outcome_type, _read_outcome)
        converter.register_unstructure_hook(outcome_type, lambda outcome: outcome and outcome.to_dict())
    converter.register_structure_hook(
        Outcome | Fault, lambda value, _: outcome_from(value) if "code" in value else from_data(value, Fault)
    )
    converter.register_structure_hook(StoredTask, _read_task)
    converter.register_structure_hook(Entries, lambda value, _: converter.structure(value, tuple[LedgerEntry, ...]))
    converter.register_unstructure_hook(Entries, lambda entries: list(map(to_data, entries)))
    converter.register_structure_hook(ErrorReport, lambda value, _: ErrorReport.from_dict(value))
    converter.register_unstructure_hook(ErrorReport, ErrorReport.to_dict)
    converter.register_structure_hook_func(_is_json, lambda value, _: freeze(value, depth=2 * sizes.DEPTH, size=2**40))
    converter.register_unstructure_hook_func(_is_json, thaw)
    return converter


def _exactly(*types: type) -> Read:
    def read(value: Any, wanted: type) -> Any:
        if type(value) not in types:
            raise TypeError(f"expected {types[0].__name__}, found {type(value).__name__}")
        # cattrs also sends a StrEnum to the hook for text.
        return wanted(value) if issubclass(wanted, StrEnum) else value

    return read


def _read_outcome(value: Any, annotation: Any) -> Any:
    outcome = None if value is None else outcome_from(value)
    if not isinstance(outcome, annotation):
        raise TypeError(f"expected {annotation}, found {type(outcome).__name__}")
    return outcome


def _read_task(value: Any, _: Any) -> StoredTask:
    return value if isinstance(value, str) else from_data(value, TaskSpec)


def _fields(cls: Any) -> list[tuple[str, Any, str, Any]]:
    """Each field's name, type and key, and what the key's absence stands for."""
    fields = attrs.fields(attrs.resolve_types(cls))
    keys = [RENAMED.get(cls, {}).get(field.name, field.name) for field in fields]
    return [(field.name, field.type, key, KEYS[cls][key]) for field, key in zip(fields, keys, strict=True)]


def _record_reader(cls: Any, converter: "cattrs.Converter") -> Read:
    fields = _fields(cls)

    def read(data: Any, _: Any) -> Any:
        if unknown := data.keys() - KEYS[cls].keys():
            raise KeyError(*unknown)
        values = {}
        for name, kind, key, absent in fields:
            value = data.get(key, absent)
            values[name] = None if value is None and absent is None else converter.structure(value, kind)
        return cls(**values)

    return read


def _record_writer(cls: Any, converter: "cattrs.Converter") -> Write:
    fields = _fields(cls)
    names = [name for name, *_ in fields]
    writers = [(name, key, converter.get_unstructure_hook(kind)) for name, kind, key, _ in fields]
    left_out = [absent if absent in (None, ...) else converter.structure(absent, kind) for _, kind, _, absent in fields]

    def write(record: Any) -> Any:
        differs = map(ne, map(getattr, repeat(record), names), left_out)
        return {key: writer(getattr(record, name)) for name, key, writer in compress(writers, differs)}

    return write


def _is_json(annotation: Any) -> bool:
    return bool(annotation == Mapping[str, Any])


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is tuple and get_args(annotation)[-1] is ...


def _list_reader(annotation: Any, converter: "cattrs.Converter") -> Read:
    item, as_list = get_args(annotation)[0], _exactly(list, tuple)
    return lambda value, _: tuple(converter.structure(part, item) for part in as_list(value, list))


def _list_writer(_: Any, converter: "cattrs.Converter") -> Write:
    return lambda value: [converter.unstructure(part) for part in value]


def _is_ordered(annotation: Any) -> bool:
    """A mapping's order may have a meaning, and a host may sort an object's keys. So it is a list of pairs."""
    return get_origin(annotation) is Mapping and not _is_json(annotation)


def _pairs_reader(annotation: Any, converter: "cattrs.Converter") -> Read:
    # Format 1 has an object here, which `dict` takes as well.
    return lambda value, _: {
        key: converter.structure(part, get_args(annotation)[1]) for key, part in dict(value).items()
    }


def _pairs_writer(_: Any, converter: "cattrs.Converter") -> Write:
    return lambda value: [[key, converter.unstructure(part)] for key, part in value.items()]
