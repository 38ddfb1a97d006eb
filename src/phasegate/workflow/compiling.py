"""Write a workflow as a machine's mapping and load it. Each fault is placed at the line that declared its subject."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from attrs import frozen

from phasegate.contract.exceptions import MachineError
from phasegate.contract.outcomes import Code
from phasegate.definition import load_machine
from phasegate.definition.machine import COMPLETED, FAILED, Machine
from phasegate.definition.routers import Router
from phasegate.execution.host import Handler
from phasegate.text.json_data import FrozenDict
from phasegate.text.phrases import suggestion
from phasegate.workflow.edges import Edge, cell_of, check_condition, router_of
from phasegate.workflow.functions import handler_of
from phasegate.workflow.matching import item_type, require_match
from phasegate.workflow.signatures import Unfit, accepts, as_object, is_list, name_of, parameter_type
from phasegate.workflow.states import Parallel, States, WorkflowState, place_of


class Declarations(States):
    """All that has been declared on one workflow."""

    def __init__(self, name: str, keys: Mapping[str, Any]) -> None:
        super().__init__(self._forget)
        self._keys, self._place = {"name": name, **keys}, place_of()
        self._edges: list[Edge] = []
        self._compiled: Compiled | None = None

    def _forget(self) -> None:
        self._compiled = None


@frozen
class Compiled:
    machine: Machine
    handlers: Mapping[str, Handler]


def compiled(flow: Declarations) -> Compiled:
    """Raises `MachineError`."""
    if flow._compiled is None:
        flow._compiled = _Compiler().compile(flow)
    return flow._compiled


class _Compiler:
    """`keys` is always the way to a part in the mapping, as the loader's faults name it, and `path` a state's path."""

    def __init__(self) -> None:
        self.handlers: dict[str, Handler] = {}
        self.routers: dict[str, Router] = {}
        self.places: dict[str, str] = {}
        self.found: list[str] = []
        self.open: list[Declarations] = []
        self.items: dict[str, Any] = {}
        """The type of the items of each state that has `each`, by its path. An outer state comes first."""

    def compile(self, flow: Declarations) -> Compiled:
        mapping = self.machine(flow, "", "")
        if self.found:
            raise MachineError(dict.fromkeys(self.found))
        try:
            machine = load_machine(mapping)
        except MachineError as error:
            raise MachineError([self.placed(problem) for problem in error.problems]) from None
        for path in self.routers.keys() & self.handlers.keys():
            vars(self.handlers[path])["router"] = self.routers[path]
        return Compiled(machine.with_routers(self.routers), FrozenDict(self.handlers))

    def placed(self, problem: str) -> str:
        above = (keys for keys in self.places if problem.startswith((f"{keys}.", f"{keys}:")))
        return f"{self.places[max(above, key=len, default='')]}: {problem}"

    @contextmanager
    def noting(self, place: str, subject: str) -> Iterator[None]:
        try:
            yield
        except Unfit as fault:
            self.found.append(f"{place}: {subject}: {fault}")

    def machine(self, flow: Declarations, keys: str, prefix: str) -> dict[str, Any]:
        self.places[keys.rstrip(".")] = flow._place
        self.open.append(flow)
        specs, edges = self.states(flow, f"{keys}states", prefix), self.edges(flow)
        for state in flow._states:
            if state.name in specs:
                specs[state.name] |= self.cells(state, edges[state.name], f"{keys}states.{state.name}", prefix)
        self.open.pop()
        return flow._keys | {"states": specs}

    def states(self, holder: States, keys: str, prefix: str) -> dict[str, dict[str, Any]]:
        specs: dict[str, dict[str, Any]] = {}
        for state in holder._states:
            with self.noting(state._place, state.name):
                if (own := f"{keys}.{state.name}") in self.places:
                    raise Unfit(f"a state of this name is declared at {self.places[own]}. Give one another name.")
                self.places[own] = state._place
                specs[state.name] = self.spec(state, own, prefix + state.name)
        return specs

    def spec(self, state: WorkflowState[Any], keys: str, path: str) -> dict[str, Any]:
        spec = dict(state._keys)
        if state._type:
            spec["data"] = _described(state._type)
        if "each" in spec:
            self.items[path], spec["each"] = item_type(*spec["each"]), _items_of(*spec["each"])
        if isinstance(state, Parallel):
            spec["parallel"] = self.states(state, f"{keys}.parallel", f"{path}.")
        elif (inner := state._inner) is not None:
            if not isinstance(inner, Declarations) or inner in self.open:
                raise Unfit("only another Workflow, which does not hold this one, can be nested. Name such a one.")
            spec["machine"] = self.machine(inner, f"{keys}.machine.", f"{path}.")
            for edge in inner._edges:
                if (
                    edge.code == Code.SUCCESS
                    and edge.dest == COMPLETED
                    and isinstance(last := edge.source, WorkflowState)
                ):
                    require_match(last._whole_type, state._type, f"its workflow ends at {last.name} with", "`data` is")
        elif (function := state._function) is not None:
            self.handlers[path] = self.handler(function, state._type, path)
        return spec

    def handler(self, function: Callable[..., Any], kind: Any, path: str) -> Handler:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise Unfit("it is a generator. Return its result, and send progress with `step.emit`.")
        items = [item for above, item in self.items.items() if f"{path}.".startswith(f"{above}.")]
        if items and accepts(function, 2) and (path in self.items or not accepts(function, 1)):
            require_match(items[-1], wanted := parameter_type(function, 1), "each item is", "its item is annotated")
            return handler_of(function, kind, wanted)
        if not accepts(function, 1):
            raise Unfit(
                "it cannot be called with a Step. Give a function with one parameter, `step: Step`. "
                "Only under `each` does a second get an item."
            )
        return handler_of(function, kind)

    def edges(self, flow: Declarations) -> dict[str, dict[str, list[Edge]]]:
        """Each state's edges by their code, in the order in which they were added."""
        edges: dict[str, dict[str, list[Edge]]] = {state.name: {} for state in flow._states}
        for edge in flow._edges:
            with self.noting(edge.place, "add_transition"):
                if edge.code not in Code.__members__:
                    raise Unfit(f"{edge.code!r} is not a code. {suggestion(edge.code, Code.__members__)}")
                if isinstance(edge.target, list | tuple):
                    raise Unfit("an edge has one `dest`. To do several at once, make them branches of `flow.parallel`.")
                for end in (edge.source, edge.target):
                    if not (isinstance(end, str) or end in flow._states):
                        raise Unfit(
                            f"{getattr(end, 'name', name_of(end))} is not a state of this workflow. Declare it."
                        )
                source = edge.source.name if isinstance(edge.source, WorkflowState) else str(edge.source)
                if source not in edges:
                    raise Unfit(f"unknown state {source!r}. {suggestion(source, edges)}")
                edges[source].setdefault(edge.code, []).append(edge)
        return edges

    def cells(self, state: WorkflowState[Any], edges: dict[str, list[Edge]], keys: str, prefix: str) -> dict[str, Any]:
        if Code.SUCCESS not in edges:
            self.found.append(
                f"{state._place}: {state.name}: no edge says where its SUCCESS leads. Add one with `add_transition`."
            )
        for code, listed in edges.items():
            self.places[f"{keys}.on.{code}"] = listed[0].place
            for edge in listed:
                with self.noting(edge.place, f"{code} from {state.name}"):
                    _check_edge(edge, state, is_last=edge is listed[-1])
        spec: dict[str, Any] = {"on": {"FAILURE": [FAILED]} | {code: cell_of(edges[code]) for code in edges}}
        if guarded := [code for code in edges if len(edges[code]) > 1]:
            spec["guarded"], self.routers[prefix + state.name] = guarded, router_of(state, edges)
        return spec


def _check_edge(edge: Edge, state: WorkflowState[Any], *, is_last: bool) -> None:
    if is_last and edge.is_guarded:
        raise Unfit("the last edge has a condition, so none might hold. Add an edge without one after it.")
    if not (is_last or edge.is_guarded):
        raise Unfit("this edge has no condition, so those after it would never be taken. Add it last.")
    for condition in (*edge.conditions, *edge.unless):
        check_condition(condition, state, edge.code)


def _described(kind: Any) -> Any:
    """The class for a state's `data` key. The loader would refuse one with no schema without saying whose it is."""
    from phasegate.contract.typed import schema_of

    try:
        schema_of(as_object(kind))
    except ValueError as error:
        raise Unfit(f"the type {name_of(kind)} has no JSON Schema ({error}). Change that field's type.") from None
    return as_object(kind)


def _items_of(source: object, field: str | None) -> str:
    if isinstance(source, str):
        return f"{source}.{field}" if field else source
    if not isinstance(source, WorkflowState):
        raise Unfit(f'`each` takes a state or "inputs", not {name_of(source)}. Name the state that returns the list.')
    if not (field or is_list(source._type) or "each" in source._keys):
        raise Unfit(f"{source.name} does not return a list. Name the field of its data that holds one.")
    return f"{source.name}.{field or 'items'}"
