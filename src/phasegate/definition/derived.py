"""The definitions of a state's children, derived as data from the state and the machine that holds it."""

from collections.abc import Mapping
from typing import Any

Data = Mapping[str, Any]

BRANCH_MARK = "x-branch"
"""Marks the text of a derived machine. Loading drops every `x-` key, so no file can set it."""

_OWED = "x-lists"
"""The lists that the parent takes from the SUCCESS that completes this machine."""

_OWED_DATA = "x-data"
"""The schemas that the parent gives for the `data` of that SUCCESS."""

DEFAULT_ITEMS = 100
INPUTS = "inputs"

_DELEGATING = ("machine", "parallel", "each")
_PARENT_ONLY = ("on", "guarded", "require_return_to", "each", "jobs", "need", "keep_going")
_JUDGING_THE_JOIN = ("verify", "verify_deliverables", "read_only", "must_change")
_SHARED = ("retry", "env", "cwd", "timeout", "instructions", "protect")
TREE_BUDGETS = ("cost", "tokens", "time")
"""The limits that bind a child through the tree of runs, so it needs no copy of them."""
_BUDGETS = (*TREE_BUDGETS, "task_cost")


def delegates(spec: Data) -> bool:
    """Whether a state is done by child runs."""
    return any(key in spec for key in _DELEGATING)


def source_of(spec: Data) -> tuple[str, str] | None:
    """Where a state's items are listed: a state or `inputs`, and the key."""
    source, _, key = (spec.get("each") or "").rpartition(".")
    return (source, key) if source else None


def lists_owed(machine: Data) -> dict[str, dict[str, int]]:
    """For each working state, the lists that its SUCCESS must carry, with the most items of each."""
    states = {name: spec for name, spec in machine["states"].items() if "on" in spec}
    most = machine.get("limits", {}).get("items", DEFAULT_ITEMS)
    owed: dict[str, dict[str, int]] = {name: {} for name in states}
    for source, key in filter(None, map(source_of, states.values())):
        if source in owed:
            owed[source][key] = most
    for name, spec in states.items():
        for key, limit in machine.get(_OWED, {}).items() if "COMPLETED" in spec["on"]["SUCCESS"] else ():
            owed[name][key] = min(limit, owed[name].get(key, limit))
    return owed


def schemas_owed(name: str, machine: Data) -> list[Data]:
    """The schemas that the `data` of a state's SUCCESS must meet. With `each`, its own key is for the items."""
    spec = machine["states"][name]
    own = [spec["data"]] if "data" in spec and "each" not in spec else []
    return own + (machine.get(_OWED_DATA, []) if "COMPLETED" in spec["on"]["SUCCESS"] else [])


def own_keys(spec: Data) -> Data:
    """The keys that apply to the state itself. With `each` and no `machine`, the others describe each item's run."""
    kept = _PARENT_ONLY + _JUDGING_THE_JOIN + _SHARED
    has_plain_items = "each" in spec and "machine" not in spec
    return {key: value for key, value in spec.items() if key in kept} if has_plain_items else spec


def children_of(name: str, spec: Data, parent: Data) -> dict[str, Data]:
    """The whole definition of each kind of child that a state has, by name."""
    if "parallel" in spec:
        return {branch: _branch(branch, own, spec, parent) for branch, own in spec["parallel"].items()}
    if "machine" in spec:
        owed: Data = {_OWED: lists_owed(parent)[name], _OWED_DATA: schemas_owed(name, parent)}
        if "each" in spec:
            owed = {_OWED_DATA: [spec["data"]] if "data" in spec else []}
        return {name: _nested(spec["machine"] | {key: part for key, part in owed.items() if part}, spec, parent)}
    item = {key: value for key, value in spec.items() if key not in _PARENT_ONLY + _JUDGING_THE_JOIN}
    return {name: _of_one_state(name, item, spec, parent)}


def _branch(name: str, own: Data, spec: Data, parent: Data) -> Data:
    if own.keys() == {"machine"}:
        return _nested(own["machine"], spec, parent)
    state = {key: spec[key] for key in _SHARED if key in spec} | dict(own)
    for key in {"retry", "env"} & spec.keys() & own.keys():
        state[key] = spec[key] | own[key]
    if spec.get("instructions") and own.get("instructions"):
        state["instructions"] = f"{spec['instructions'].rstrip()}\n\n{own['instructions']}"
    return _of_one_state(name, state, spec, parent)


def _of_one_state(name: str, state: dict[str, Any], spec: Data, parent: Data) -> Data:
    cells = {"SUCCESS": ["COMPLETED"], "FAILURE": ["FAILED"], "PARTIAL": [name], "TIMEOUT": [name], "MISSING": [name]}
    machine = {
        "name": name,
        BRANCH_MARK: True,
        "initial": name,
        "limits": {key: limit for key, limit in parent.get("limits", {}).items() if key not in _BUDGETS},
        "states": {name: state | {"on": cells}},
    }
    return _nested(machine | {key: parent[key] for key in ("retry", "shell") if key in parent}, spec, parent)


def _nested(machine: Data, spec: Data, parent: Data) -> Data:
    """A machine as a child runs it: with its parent's `protect` and secrets, and with no `on_stop` or `notify`."""
    child = {key: value for key, value in machine.items() if key not in ("on_stop", "notify")}
    inherited = {"protect": spec.get("protect", parent.get("protect"))}
    inherited |= {key: parent.get(key) for key in ("secrets", "not_secrets")}
    for key, names in inherited.items():
        if names:
            child[key] = list(dict.fromkeys([*names, *child.get(key, ())]))
    return child
