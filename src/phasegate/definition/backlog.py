"""What the `backlog` key makes of a machine's data: a table with LAND in it, and the machine of one task."""

from collections.abc import Iterator, Mapping
from typing import Any

from phasegate.definition.derived import TREE_BUDGETS, Data
from phasegate.definition.graph import Graph

LAND = "LAND"

TASK_MARK = "x-task"
"""Marks the text of a task's machine. Loading drops every `x-` key, so no file can set it."""

HOW_TO_ADD = "Add these lines to the machine:\n  backlog:\n    verify: [the command that runs your tests]"


def with_landing(machine: Data) -> Data:
    """The machine with LAND between each SUCCESS that finishes a task and the controller."""
    graph = _graph(machine)
    controller, states = graph.controller, dict(machine["states"])
    assert controller
    for name in graph.task_loop:
        on = states[name]["on"]
        successes = [LAND if target == controller else target for target in on["SUCCESS"]]
        cell = dict(zip(successes, on["SUCCESS"].values(), strict=True)) if isinstance(on["SUCCESS"], dict) else None
        states[name] = states[name] | {"on": on | {"SUCCESS": cell or successes}}
    cells = {"SUCCESS": controller, "FAILURE": states[controller]["controller"]["task"]}
    states[LAND] = {
        "land": True,
        "read_only": True,
        "on": {code: [cells.get(code, LAND)] for code in ("SUCCESS", "FAILURE", "PARTIAL", "TIMEOUT", "MISSING")},
    }
    return {**machine, "states": states, "gates": [*machine.get("gates", ()), LAND]}


def of_one_task(machine: Data) -> Data:
    """The task loop alone. A run of it starts its one task at the controller, and completes on coming back there."""
    graph = _graph(machine)
    controller, states = graph.controller, machine["states"]
    loop = {name: spec for name, spec in states.items() if name in graph.task_loop}
    return {key: value for key, value in machine.items() if key not in ("on_stop", "notify")} | {
        TASK_MARK: True,
        "initial": controller,
        "limits": {key: limit for key, limit in machine.get("limits", {}).items() if key not in TREE_BUDGETS},
        "gates": [gate for gate in machine.get("gates", ()) if gate in loop],
        "states": {controller: {"controller": states[controller]["controller"] | {"finished": "COMPLETED"}}, **loop},
    }


def ways_past_the_controller(graph: Graph) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each way into or out of the task loop that a task's own run could not take, with the keys that lead to it."""
    loop, controller = graph.task_loop, graph.controller
    rule = f"With `backlog`, a task starts and ends only at {controller}."
    if graph.initial in loop:
        yield ("initial",), f"{graph.initial} is a task's state. {rule} Start there, or in a state before it."
    for name, cells in graph.cells.items():
        for code, targets in cells.items():
            if name == controller and targets[-1] in loop:
                yield ("states", name, "controller", "finished"), f"{targets[-1]} is a task's state. {rule}"
            elif name in loop and "COMPLETED" in targets:
                yield ("states", name, "on", code), f"this would complete the run from within a task. {rule}"
            elif name != controller and name not in loop and (entered := [t for t in targets if t in loop]):
                yield ("states", name, "on", code), f"{entered[0]} is a task's state. {rule}"


def _graph(machine: Data) -> Graph:
    states: Mapping[str, Any] = machine["states"]
    controller = next(name for name, spec in states.items() if "controller" in spec)
    cells = {name: spec["on"] for name, spec in states.items() if name != controller}
    cells[controller] = {"SUCCESS": [states[controller]["controller"][key] for key in ("task", "finished")]}
    return Graph(machine["initial"], cells, controller)
