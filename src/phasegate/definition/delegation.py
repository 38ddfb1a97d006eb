"""Which of a state's keys go together, for a state that children do and for each of its branches."""

import re
from collections.abc import Iterator
from typing import Any

from phasegate.definition import derived
from phasegate.definition.keys import Path, Problems
from phasegate.definition.machine import COMPLETED, STOPS
from phasegate.text.json_data import dumps

_WORK_KEYS = ("run", "agent", "manual", "machine", "parallel")
_COMMAND_KEYS = ("exit_codes", "fallback", "keep_tests")
_NOT_IN_A_BRANCH = {
    "on": "its SUCCESS completes it and its FAILURE fails it. For other ways, give it a `machine`.",
    "require_return_to": "it has no cells to choose from. Remove the key.",
    "guarded": "it has no cells to choose from. Remove the key.",
    "controller": "it works through no tasks. Give it a `machine` that has a controller.",
    "parallel": "its branches can stand beside it. Move them up, or give it a `machine`.",
    "each": "it is one child. Give it a `machine` with a state that has `each`.",
}
_NO_ITEM = (
    "runs once, after all the items are joined, so PHASEGATE_ITEM is none of them. "
    "To check each item, give the state a `machine`, and move the work and this check to a state of that."
)


def specs(data: dict[str, Any]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each state and branch that could be read, with the keys that lead to it."""
    for name, spec in (data.get("states") or {}).items():
        if spec is not None:
            yield from _with_branches(("states", name), spec)


def _with_branches(path: Path, spec: dict[str, Any]) -> Iterator[tuple[Path, dict[str, Any]]]:
    yield path, spec
    for name, branch in (spec.get("parallel") or {}).items():
        if branch is not None:
            yield from _with_branches((*path, "parallel", name), branch)


def inherited_size(data: dict[str, Any]) -> int:
    """At most how much a machine grows when each branch is given its copy of what it inherits."""

    def size(mapping: dict[str, Any], without: str) -> int:
        return len(dumps({key: value for key, value in mapping.items() if key != without}))

    parents = [spec for _, spec in specs(data) if derived.delegates(spec)]
    shared = size(data, "states")
    return sum(shared + len(spec.get("parallel") or ()) * (shared + size(spec, "parallel")) for spec in parents)


def check_keys(state: dict[str, Any], state_path: Path, problems: Problems) -> None:
    """Note the keys of a state and of its branches that contradict each other, or would do nothing."""
    for path, spec in _with_branches(state_path, state):
        if len(given := [key for key in _WORK_KEYS if spec.get(key)]) > 1:
            problems.add(path, f"has both `{given[0]}` and `{given[1]}`. Keep one; null removes an inherited key.")
        is_branch = path != state_path
        if is_branch and path[-1] in STOPS:
            problems.add(path, f"{path[-1]} is a stop, which every machine has. Choose another name.")
        for key, fault in _misplaced(spec, is_branch):
            if key in spec:
                problems.add((*path, key), fault)


def _completes_the_tasks(spec: dict[str, Any] | None) -> bool:
    return ((spec or {}).get("controller") or {}).get("finished") == COMPLETED


def _misplaced(spec: dict[str, Any], is_branch: bool) -> Iterator[tuple[str, str]]:
    """The keys that this state or branch must not have, each with what to say if it does."""
    if is_branch:
        yield from ((key, f"a branch takes no `{key}`: {why}") for key, why in _NOT_IN_A_BRANCH.items())
    if not spec.keys() & {"agent", "machine", "parallel"}:
        yield "fallback", "stands in for an `agent` command, and there is none. Add one, or remove this key."
    if spec.get("keep_tests") and not spec.keys() & {"run", "machine", "parallel"}:
        yield "keep_tests", "reads the report of a `run` command, and there is none. Add one, or remove this key."
    for key in ("hidden_tests", "must_prove"):
        if spec.get(key) and not spec.get("keep_tests"):
            yield key, "goes with `keep_tests`. Add `keep_tests: true`, or remove this key."
    if spec.get("read_only") and spec.get("must_change"):
        yield "must_change", "a `read_only` state changes nothing, so it could never pass. Keep one of the two."
    if spec.get("parallel") == {}:
        yield "parallel", "names no branch. Add one, such as `tests: {run: pytest}`, or `review: {}` for a handler."
    if "parallel" in spec:
        yield "each", "a state has `parallel` or `each`, not both. Put one of them in a `machine`."
        yield "data", "each branch has data of its own, so `data` belongs in a branch. Move it."
    if any(map(_completes_the_tasks, ((spec.get("machine") or {}).get("states") or {}).values())):
        yield "data", "this machine ends at its controller, which reports no data. Give the key to one of its states."
    if "each" in spec and re.search(r"PHASEGATE_ITEM\b", str(spec.get("verify"))):
        yield "verify", _NO_ITEM
    if "each" not in spec:
        yield "need", "goes with `each` only. Every branch, and a lone machine, must complete."
        yield "keep_going", "goes with `each` only. Add `each`, or remove this key."
    if "each" not in spec and "parallel" not in spec:
        yield "jobs", "goes with `parallel` or `each`. Add one, or remove this key."
    if "machine" in spec or "parallel" in spec:
        where = "a state of the machine" if "machine" in spec else "a branch"
        yield from ((key, f"children do this state, so `{key}` belongs in {where}. Move it.") for key in _COMMAND_KEYS)
    if "machine" in spec:
        yield "timeout", "a state that a machine does has no time limit of its own. Give its states theirs."
    if spec.get("halt_on_missing") is False and (is_branch or derived.delegates(spec)):
        yield "halt_on_missing", "a child's MISSING halts its parent. To route it, use a state inside a `machine`."
