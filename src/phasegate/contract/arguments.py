"""Check what a caller hands over, and refuse it with the cause and the remedy."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.fields import is_record, kind_of
from phasegate.text.json_data import EMPTY, freeze


def checked_tags(tags: object) -> dict[str, str]:
    if not isinstance(tags, Mapping | None):
        raise InvalidArgument(f"`tags` must be a mapping of names to texts, not {kind_of(tags)}.")
    for text in (text for pair in (tags or {}).items() for text in pair):
        if not (isinstance(text, str) and text.isprintable() and 0 < len(text) <= 200):
            raise InvalidArgument(f"A tag's name and value must each be one line of 1 to 200 characters, not {text!r}.")
    return dict(tags or {})


def tags_from(pairs: Sequence[str]) -> dict[str, str]:
    """Tags that a person has typed, each as NAME=VALUE."""
    tags = dict(pair.partition("=")[::2] for pair in pairs)
    if len(tags) < len(pairs) or not all(tags.values()):
        raise InvalidArgument("A tag is given twice, or has no value.", "Write each tag once, as NAME=VALUE.")
    return checked_tags(tags)


def checked_text(value: object, what: str, *, blank: bool = False) -> str:
    """Text from a caller, refused if it is anything else."""
    if not isinstance(value, str):
        raise InvalidArgument(f"{what} must be text, not {kind_of(value)}.")
    if not (blank or value.strip()):
        raise InvalidArgument(f"{what} must not be blank.")
    if len(value) > sizes.OUTCOME_BYTES:
        raise InvalidArgument(f"{what} is larger than the limit of 1 MiB.", "Put it in a file, and name the file.")
    return value


def checked_id(run_id: str | None) -> str:
    if run_id is None:
        return os.urandom(6).hex()
    if len(checked_text(run_id, "A run's id")) > 200 or not run_id.isprintable() or run_id.startswith("-"):
        raise InvalidArgument("A run's id must be one line of at most 200 printable characters, with no leading '-'.")
    return run_id


def checked_cwd(cwd: str | os.PathLike[str] | None) -> str:
    if cwd is not None and not isinstance(cwd, str | os.PathLike):
        raise InvalidArgument(f"`cwd` must be a path, not {kind_of(cwd)}.")
    try:
        folder = os.path.abspath(cwd or "")  # noqa: PTH100 (Path.resolve would follow links)
    except FileNotFoundError:
        raise InvalidArgument("The current folder no longer exists.", "Change to one that does.") from None
    if cwd is not None and not os.path.isdir(folder):  # noqa: PTH112
        raise InvalidArgument(f"The working directory {folder} is not a folder.", "Create it, or name another.")
    return folder


def checked_inputs(inputs: object) -> Mapping[str, Any]:
    if inputs is None:
        return EMPTY
    try:
        given = inputs
        if is_record(inputs):
            from phasegate.contract.typed import json_of  # Only a program that gives its own object pays for it.

            given = json_of(inputs)
        if not isinstance(given, Mapping):
            raise ValueError(f"must be a mapping of names to JSON data, not {kind_of(inputs)}")
        frozen: Mapping[str, Any] = freeze(given, depth=sizes.DEPTH, size=sizes.OUTCOME_BYTES)
    except ValueError as error:
        raise InvalidArgument(f"`inputs` {error}.") from None
    names: dict[str, str] = {}
    for name in frozen:
        variable = input_variable(checked_text(name, "An input's name"))
        if names.setdefault(variable, name) != name:
            raise InvalidArgument(
                f"The inputs {names[variable]!r} and {name!r} would both be {variable}.", "Rename one."
            )
    return frozen


def input_variable(name: str) -> str:
    """The environment variable in which a command finds an input."""
    return "PHASEGATE_INPUT_" + re.sub(r"\W", "_", name).upper()


def checked_cost(cost: Any) -> float:
    try:
        if not isinstance(cost, bool | str) and 0 <= float(cost) < math.inf:
            return float(cost)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidArgument(f"`cost` must be a number of US dollars from 0, not {cost!r}.")
