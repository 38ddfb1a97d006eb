"""What a machine must satisfy beyond the shape of its keys.

The checks run on whatever could be read, in which None marks a value whose fault is already noted.
They go on past a fault, and keep quiet about what merely follows from it.
"""

from typing import Any

from phasegate.contract.outcomes import Code
from phasegate.definition import backlog, delegation, derived, gates
from phasegate.definition.graph import Graph, predecessors, reachable
from phasegate.definition.keys import Path, Problems
from phasegate.definition.machine import CANCELLED, COMPLETED, STOPS
from phasegate.text.phrases import suggestion

_OPTIONAL_CELLS = (Code.PARTIAL, Code.TIMEOUT, Code.MISSING)
"""Left out, these lead to the state itself."""

_MOST_SUGGESTIONS = 100
"""Each one compares a name with every state's, so a machine with thousands of faults gets only so many."""


def check(data: dict[str, Any], problems: Problems) -> None:
    """Note the machine's faults, and fill in `initial` and the cells that are left out."""
    for name in data.get("not_secrets") or ():
        if name in (data.get("secrets") or ()):
            problems.add(("not_secrets",), f"{name[:100]!r} is under `secrets` too. Keep it in one list.")
    if data.get("states"):
        _Checks(data, problems).run()
    elif data.get("states", {}) is not None:
        problems.add(("states",), "a machine needs at least one state. Add `states`, or `extends: standard`.")


def _fields_of(schema: dict[str, Any] | None) -> list[str]:
    if not schema:
        return []
    from phasegate.contract.data_schema import inlined

    return list(inlined(schema).get("properties", ()))


class _Checks:
    def __init__(self, data: dict[str, Any], problems: Problems) -> None:
        self.data, self.problems, self.add = data, problems, problems.add
        self.specs: dict[str, dict[str, Any] | None] = dict(data["states"])
        self.controllers = [name for name, spec in self.specs.items() if spec and "controller" in spec]
        self.cells: dict[str, dict[str, list[str]]] = {}
        self.unclear: set[str] = set()
        """The states that have a faulty cell, so that where they lead is not fully known."""

    def run(self) -> None:
        for name in STOPS:
            if name in self.specs:
                self.add(("states", name), f"{name} is a stop, which every machine has. Choose another name.")
                del self.specs[name]
        for name in self.controllers[1:]:
            self.add(("states", name), f"a machine has at most one controller, and {self.controllers[0]} is one.")
        for name, spec in self.specs.items():
            self.cells[name] = {}
            if spec is None:
                self.unclear.add(name)
            elif name in self.controllers:
                self.controller(name, spec)
            else:
                self.working(name, spec)
        if self.data.get("backlog") is not None:
            self.backlog(self.data["backlog"])
        named = self.data.setdefault("initial", next(iter(self.specs), None))
        initial = named and self.known(named, ("initial",), stops=())
        gate_names = [self.known(name, ("gates",), stops=()) for name in self.data.get("gates") or ()]
        if initial:
            controller = next((name for name in self.controllers if name in self.cells), None)
            self.ways(Graph(initial, self.cells, controller), [name for name in gate_names if name])

    def backlog(self, spec: dict[str, Any]) -> None:
        if "verify" not in spec:
            self.add(("backlog",), "`verify` is missing. List the commands that every commit must pass.")
        if not self.controllers:
            self.add(("backlog",), "a backlog needs a controller, to hand out its tasks. Use `extends: standard`.")
        if backlog.LAND in self.specs:
            self.add(("states", backlog.LAND), "the backlog adds a state of this name. Give yours another.")

    def known(self, name: str, path: Path, stops: tuple[str, ...] = STOPS) -> str | None:
        """The state that a name means: itself, or after a fault is noted, its nearest spelling."""
        if name in self.specs or name in stops:
            return name
        choices = [*self.specs, *(stop for stop in stops if stop != CANCELLED)]
        advice = suggestion(name, choices) if len(self.problems.found) < _MOST_SUGGESTIONS else ""
        fault = f"{name} is a stop, and cannot stand here" if name in STOPS else f"unknown state {name[:100]!r}"
        self.add(path, f"{fault}. {advice}".rstrip())
        return next((choice for choice in choices if f" {choice!r}?" in advice), None) if advice else None

    def controller(self, name: str, spec: dict[str, Any]) -> None:
        path = ("states", name, "controller")
        for key in spec:
            if key != "controller":
                self.add(("states", name, key), f"a controller does no work, so it takes no `{key}`. Remove it.")
        given, targets = spec["controller"], []
        for key, stops in (("task", ()), ("finished", (COMPLETED,))):
            if given is not None and key not in given:
                self.add(path, f"`{key}` is missing. Write, for example, {{task: WORK, finished: COMPLETED}}.")
            target = given and given.get(key) and self.known(given[key], (*path, key), stops)
            if target in self.controllers:
                self.add((*path, key), "a controller cannot lead to a controller. Name a working state.")
            elif target:
                targets.append(target)
        self.cells[name][Code.SUCCESS] = targets
        if len(targets) < 2:
            self.unclear.add(name)

    def working(self, name: str, spec: dict[str, Any]) -> None:
        path = ("states", name)
        delegation.check_keys(spec, path, self.problems)
        if "on" not in spec:
            near = suggestion(name, (other for other, its in self.specs.items() if its and "on" in its))
            advice = near if near.startswith("Did") else "Give it a cell for SUCCESS and one for FAILURE."
            self.add(path, f"has no `on`, so its cells are missing. {advice}")
        for code in Code:
            if spec.get("on") is not None and code in _OPTIONAL_CELLS:
                spec["on"].setdefault(code.value, [name])
            elif spec.get("on") is not None and code not in spec["on"]:
                self.add((*path, "on"), f"the {code} cell is missing. Add `{code}:` and the state it leads to.")
            targets = [self.target(t, (*path, "on", code)) for t in (spec.get("on") or {}).get(code) or ()]
            self.cells[name][code] = [target for target in targets if target]
            if not targets or None in targets:
                self.unclear.add(name)
            elif len(set(targets)) < len(targets):
                self.add((*path, "on", code), "lists a state twice. Remove one.")
        may_take_the_first = spec.get("require_return_to", self.data.get("require_return_to")) is False
        is_settled = may_take_the_first or Code.SUCCESS in (spec.get("guarded") or ())
        if derived.delegates(spec) and len(self.cells[name][Code.SUCCESS]) > 1 and not is_settled:
            self.add(
                (*path, "on", Code.SUCCESS.value),
                "children do this state, and their join cannot pick among targets. Lead to one state, which can pick.",
            )
        if spec.get("halt_on_missing") is False and name in self.cells[name][Code.MISSING]:
            self.add(
                (*path, "halt_on_missing"),
                f"the MISSING cell leads back to {name}, which would only miss the same thing again. "
                "Point the cell at another state, or remove this key.",
            )

    def target(self, name: str, path: Path) -> str | None:
        target = self.known(name, path)
        if target == CANCELLED:
            self.add(path, "no cell leads to CANCELLED; only a person cancels. Use FAILED, ESCALATED or HALTED.")
        elif path[-1] != Code.SUCCESS and (target == COMPLETED or target in self.controllers):
            self.add(path, f"only SUCCESS may lead to {target}. Name a working state or another stop.")
        else:
            return target
        return None

    def source_of_items(self, name: str, source: str, key: str, graph: Graph) -> None:
        path, spec = ("states", name, "each"), self.specs.get(source) or {}
        if source == derived.INPUTS:
            if source in self.specs:
                self.add(path, "`inputs` means the run's inputs here, and is also a state. Rename the state.")
        elif self.known(source, path, stops=()) != source:
            return
        elif source in self.controllers:
            self.add(path, f"{source} is the controller, which reports no data. Name a working state.")
        elif way := gates.way_before(graph, source, name):
            self.add(path, f"{source} must succeed before {name} on every way, and on this one it does not: {way}.")
        elif "parallel" in spec:
            self.add(path, f"the data of {source} has an object for each branch. Let a later state make the list.")
        elif "each" in spec and key != "items":
            self.add(path, f"the data of {source} has one list, its children's results. Write {source}.items.")
        elif "each" not in spec and (fields := _fields_of(spec.get("data"))) and key not in fields:
            self.add(path, f"the `data` of {source} has no field {key[:100]!r}. {suggestion(key, fields)}")

    def ways(self, graph: Graph, gate_names: list[str]) -> None:
        reached = reachable([graph.initial], graph.successors)
        finishing = reachable([COMPLETED, *self.unclear], predecessors(graph.cells, graph.successors))
        # Any state might lie beyond one whose SUCCESS cell could not be read.
        all_known = all(self.cells[name].get(Code.SUCCESS) for name in reached.keys() & self.cells.keys())
        all_known = all_known and graph.controller not in self.unclear
        for name, spec in self.specs.items():
            if all_known and name not in reached and spec and (spec.get("on") or spec.get("controller")):
                self.add(("states", name), f"is unreachable from {graph.initial}. Lead a cell to it, or remove it.")
            if name not in finishing:
                self.add(("states", name), "cannot reach COMPLETED. Lead a SUCCESS cell on towards it.")
        if not all_known:
            return
        if graph.controller and "backlog" in self.data:
            for path, fault in backlog.ways_past_the_controller(graph):
                self.add(path, fault)
        for name, spec in self.specs.items():
            if spec and (each := derived.source_of(spec)):
                self.source_of_items(name, *each, graph)
        if graph.controller in gate_names:
            self.add(("gates",), f"{graph.controller} is the controller, and a gate must be a working state.")
        for gate, way in gates.ways_around(graph, [gate for gate in gate_names if gate != graph.controller]):
            state, code = gates.blamed(graph, way)
            self.add(
                ("states", state, "on", code),
                f"there is a way around the gate {gate}: {way}. Lead it through the gate.",
            )
