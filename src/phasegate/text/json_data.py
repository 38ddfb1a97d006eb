"""JSON values that cannot be changed, and their text."""

import json
import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, NoReturn


def _refuse(*_args: object, **_kwargs: object) -> NoReturn:
    raise TypeError("This value belongs to a run's record and is read-only. Change a `copy.deepcopy` of it.")


class FrozenDict(dict[str, Any]):
    """A dict that compares and serialises like any other, and refuses changes. Its deep copy takes them."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return FrozenDict, (dict(self),)

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        return {key: deepcopy(part, memo) for key, part in self.items()}


class FrozenList(list[Any]):
    """A list that compares and serialises like any other, and refuses changes. Its deep copy takes them."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[type, tuple[list[Any]]]:
        return FrozenList, (list(self),)

    def __deepcopy__(self, memo: dict[int, Any]) -> list[Any]:
        return [deepcopy(part, memo) for part in self]


EMPTY = FrozenDict()


def freeze(value: object, *, depth: int, size: int, convert: Callable[[object], Any] | None = None) -> Any:
    """A read-only copy of JSON data. Anything else goes through `convert`, or raises ValueError.

    `size` bounds its values and their characters, since shared parts can make a small object a vast tree.
    """
    left = size

    def copy(item: object, level: int) -> Any:
        nonlocal left
        left -= 1 + (len(item) if isinstance(item, str) else 0)
        if left < 0:
            raise ValueError(f"is larger than the limit of {size // 2**20} MiB")
        if item is None or isinstance(item, str | bool):
            return item
        if isinstance(item, int | float):
            if item.bit_length() > 1000 if isinstance(item, int) else not math.isfinite(item):
                raise ValueError("holds a number that JSON cannot carry")
            return item
        if not isinstance(item, Mapping | list | tuple):
            if convert:
                return copy(convert(item), level)
            raise ValueError(f"holds a {type(item).__name__}, which is not JSON data")
        if level > depth:
            raise ValueError(f"is nested deeper than the limit of {depth} levels")
        if not isinstance(item, Mapping):
            return FrozenList(copy(part, level + 1) for part in item)
        if not all(isinstance(key, str) for key in item):
            raise ValueError("has a key that is not text")
        return FrozenDict((copy(key, level), copy(part, level + 1)) for key, part in item.items())

    return copy(value, 1)


def thaw(value: Any) -> Any:
    """A copy made of ordinary dicts and lists, for serialisers that accept nothing else."""
    if isinstance(value, dict):
        return {key: thaw(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [thaw(part) for part in value]
    return value


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def dumps(value: object) -> str:
    """Compact JSON that can always be written as UTF-8: a lone surrogate becomes its escape."""
    text = _encode(value)
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
