"""The list that a state with `each` has a child for."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.fields import kind_of
from phasegate.contract.outcomes import Success
from phasegate.definition.machine import Machine
from phasegate.text.json_data import freeze


def items_of(
    machine: Machine, each: tuple[str, str], inputs: Mapping[str, Any], outcomes: Mapping[str, Success]
) -> Sequence[Any]:
    """The list that `each` names. Raises `InvalidArgument` if there is none, or it is too long."""
    source, key = each
    items = inputs.get(key) if source == "inputs" else outcomes[source].data.get(key) if source in outcomes else None
    if source == "inputs" and isinstance(items, str):
        # The command line gives every input as text.
        with suppress(ValueError, RecursionError):
            items = freeze(json.loads(items), depth=sizes.DEPTH, size=sizes.OUTCOME_BYTES)
    if not isinstance(items, list):
        found = "it was not given" if items is None else f"it is {kind_of(items)}"
        how = f"""Give it as JSON, as in --input '{key}=["a", "b"]'.""" if source == "inputs" else f"Do {source} again."
        raise InvalidArgument(f"`each` needs a list in {source}.{key}, and {found}.", how)
    if len(items) > machine.limits.items:
        raise InvalidArgument(
            f"{source}.{key} has {len(items):,} items, and the limit is {machine.limits.items:,}.",
            "Give fewer, or raise `limits.items`.",
        )
    return items


def require_input_lists(machine: Machine, inputs: Mapping[str, Any]) -> None:
    """Refuse to start a run whose inputs lack a list that some state of its tree would need."""
    for state in machine.states.values():
        if delegation := state.delegation:
            if delegation.each and delegation.each[0] == "inputs":
                items_of(machine, delegation.each, inputs, {})
            for child in delegation.machines.values():
                require_input_lists(child, inputs)
