"""Turn records (attrs classes) into JSON data and back.

cattrs generates a reader and a writer for each class from its fields. A key is its field's name, and a field that has
its default is left out. So a new field with a default needs nothing here, and data written without it still reads.
It also follows that a field's name and default are part of the stored format, and of the hashes over it:
`tests/contract/test_stored_keys.py` pins both. A field that is renamed keeps its old key in `RENAMED`.

Left alone, cattrs coerces: "abc" becomes a list of letters, and None becomes "None". Damaged data would then pass for
a run that never happened, so the hooks here refuse a value of the wrong type, and an unknown key.

Generating a function takes up to a few milliseconds, which each `phasegate report` pays anew. So cattrs is imported on
first use, and a class gets its reader or writer only when a value of that class is met.
"""

from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, TypeVar, Union, get_args, get_origin

import attrs

from phasegate.contract import sizes
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Result, Scanned
from phasegate.contract.faults import Fault
from phasegate.contract.ledger import Entries, LedgerEntry
from phasegate.contract.outcomes import CLASSES, Outcome, outcome_from
from phasegate.contract.scans import Checkout
from phasegate.contract.tasks import StoredTask, TaskSpec
from phasegate.engine.counters import Counters
from phasegate.text.json_data import freeze, thaw

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")
Read = Callable[[Any, Any], Any]

RENAMED: dict[type, dict[str, str]] = {
    Counters: {"by_state": "lines"},
    Result: {"scan": "sight"},
    Scanned: {"scan": "sight"},
    Checkout: {"has_resolved": "has_mended"},
}
"""The key of each field that is not stored under its own name."""


def to_data(record: object) -> Any:
    """A record as JSON data, without the fields that have their defaults."""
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
    from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn

    converter = cattrs.Converter(forbid_extra_keys=True, detailed_validation=False)

    def keys(cls: type) -> dict[str, Any]:
        return {name: cattrs.override(rename=key) for name, key in RENAMED.get(cls, {}).items()}

    reader = cache(lambda cls: make_dict_structure_fn(cls, converter, **keys(cls)))
    writer = cache(lambda cls: make_dict_unstructure_fn(cls, converter, _cattrs_omit_if_default=True, **keys(cls)))
    converter.register_structure_hook_func(attrs.has, lambda data, cls: reader(cls)(data, cls))
    converter.register_unstructure_hook_func(attrs.has, lambda record: writer(record.__class__)(record))
    _add_plain_types(converter)
    _add_own_types(converter)
    return converter


def _add_plain_types(converter: "cattrs.Converter") -> None:
    """Strict hooks for scalars, optional values, tuples and mappings."""
    read, write = converter.structure, converter.unstructure
    for types in ((str,), (int,), (bool,), (float, int)):
        converter.register_structure_hook(types[0], _exactly(*types))
    converter.register_structure_hook(StrEnum, lambda value, words: words(value))
    converter.register_unstructure_hook(StrEnum, str)
    converter.register_structure_hook_factory(_is_optional, _optional_reader)
    as_list = _exactly(list, tuple)
    converter.register_structure_hook_func(
        _is_list, lambda items, kind: tuple(read(item, get_args(kind)[0]) for item in as_list(items, list))
    )
    converter.register_unstructure_hook_func(_is_list, lambda items: list(map(write, items)))
    # A mapping's order may have a meaning, and a host may sort an object's keys, so it is written as a list of pairs.
    converter.register_structure_hook_factory(_is_mapping, _pairs_reader)
    converter.register_unstructure_hook_func(_is_mapping, lambda pairs: [[*map(write, pair)] for pair in pairs.items()])
    # A user's own JSON stays an object. Of two hooks that apply, the later one wins.
    converter.register_structure_hook_func(_is_json, lambda value, _: freeze(value, depth=2 * sizes.DEPTH, size=2**40))
    converter.register_unstructure_hook_func(_is_json, thaw)


def _add_own_types(converter: "cattrs.Converter") -> None:
    """Hooks for the types that have a public JSON form of their own, and for unions."""
    read = converter.structure
    for outcome_type in (*CLASSES.values(), Outcome, Outcome | None):
        converter.register_structure_hook(outcome_type, _read_outcome)
        converter.register_unstructure_hook(outcome_type, lambda outcome: outcome and outcome.to_dict())
    converter.register_structure_hook(
        Outcome | Fault, lambda value, _: outcome_from(value) if "code" in value else read(value, Fault)
    )
    converter.register_structure_hook(StoredTask, lambda task, _: read(task, str if type(task) is str else TaskSpec))
    converter.register_structure_hook(Entries, lambda value, _: read(value, tuple[LedgerEntry, ...]))
    converter.register_unstructure_hook(Entries, lambda entries: list(map(to_data, entries)))
    converter.register_structure_hook(ErrorReport, lambda value, _: ErrorReport.from_dict(value))
    converter.register_unstructure_hook(ErrorReport, ErrorReport.to_dict)


def _exactly(*types: type) -> Read:
    def read(value: Any, _: Any) -> Any:
        if type(value) not in types:
            raise TypeError(f"expected {types[0].__name__}, found {type(value).__name__}")
        return value

    return read


def _read_outcome(value: Any, annotation: Any) -> Any:
    outcome = None if value is None else outcome_from(value)
    if not isinstance(outcome, annotation):
        raise TypeError(f"expected {annotation}, found {type(outcome).__name__}")
    return outcome


def _optional_reader(annotation: Any, converter: "cattrs.Converter") -> Read:
    """cattrs's own looks up the inner hook for each value, and most of an entry's fields are optional."""
    kind = get_args(annotation)[0]
    read = converter.get_structure_hook(kind)
    return lambda value, _: None if value is None else read(value, kind)


def _pairs_reader(annotation: Any, converter: "cattrs.Converter") -> Read:
    (keys, values), read = get_args(annotation), converter.structure
    # Format 1 has an object here, which `dict` takes as well.
    return lambda pairs, _: {read(key, keys): read(value, values) for key, value in dict(pairs).items()}


def _is_optional(annotation: Any) -> bool:
    return get_origin(annotation) in (Union, UnionType) and get_args(annotation)[1:] == (NoneType,)


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is tuple and get_args(annotation)[-1] is ...


def _is_mapping(annotation: Any) -> bool:
    return get_origin(annotation) is Mapping


def _is_json(annotation: Any) -> bool:
    return bool(annotation == Mapping[str, Any])
