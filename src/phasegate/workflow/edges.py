"""A workflow's edges: the cell that those of one code make, and the choice among them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, is_typeddict

from attrs import frozen

from phasegate.contract.faults import PermanentError
from phasegate.contract.outcomes import CLASSES, Outcome, Success
from phasegate.definition.routers import Router
from phasegate.workflow.signatures import Unfit, accepts, class_of, name_of, parameter_type
from phasegate.workflow.states import WorkflowState

Condition = Callable[[Any], object]


@frozen
class Edge:
    code: str
    source: object
    target: object
    conditions: tuple[Condition, ...]
    unless: tuple[Condition, ...]
    place: str

    @property
    def is_guarded(self) -> bool:
        return bool(self.conditions or self.unless)

    @property
    def dest(self) -> str:
        return self.target.name if isinstance(self.target, WorkflowState) else str(self.target)

    @property
    def label(self) -> str:
        names = [*map(name_of, self.conditions), *(f"not {name_of(each)}" for each in self.unless)]
        return " and ".join(names).replace("<lambda>", "a condition") or "otherwise"

    def holds(self, subject: object) -> bool:
        def holds(test: Condition) -> bool:
            answer = test(subject)
            if type(answer).__name__ not in ("bool", "bool_"):  # NumPy has its own.
                raise PermanentError(
                    f"{self.place}: the condition {name_of(test)} must give True or False, "
                    f"not {type(answer).__name__}. It names no state: give each target an edge and a condition."
                )
            return bool(answer)

        return all(map(holds, self.conditions)) and not any(map(holds, self.unless))


def cell_of(edges: Sequence[Edge]) -> dict[str, str] | list[str]:
    """The edge with no condition is listed first, as the default: an overruled SUCCESS goes there."""
    if len(edges) == 1:
        return [edges[0].dest]
    targets = dict.fromkeys(edge.dest for edge in (edges[-1], *edges))
    return {target: " or ".join(edge.label for edge in edges if edge.dest == target) for target in targets}


def router_of(state: WorkflowState[Any], edges: Mapping[str, Sequence[Edge]]) -> Router:
    def route(outcome: Outcome) -> str:
        if outcome.code not in edges:
            raise PermanentError(f"The workflow no longer has a {outcome.code} edge from {state.name}. Restore it.")
        subject = state.data_in({state.name: outcome}) if isinstance(outcome, Success) else outcome
        return next(edge.dest for edge in edges[outcome.code] if edge.holds(subject))

    return route


def check_condition(condition: object, state: WorkflowState[Any], code: str) -> None:
    """Raise `Unfit` if the condition cannot be called with what this state and code would give it."""
    name = name_of(condition)
    if not callable(condition):
        raise Unfit(f"a condition must be a function, not {name}. Pass the function itself.")
    if inspect.iscoroutinefunction(condition) or not accepts(condition, 1):
        raise Unfit(f"the condition {name} must be a plain function of one argument. Do slow work in a state.")
    given = (code == Success.code and state._whole_type) or CLASSES[code]
    wanted = parameter_type(condition, 0)
    classes = [class_of(kind) for kind in (given, wanted)]
    is_plain = isinstance(wanted, type) and wanted is not Any and Protocol not in wanted.__bases__
    if is_plain and not (is_typeddict(wanted) or issubclass(classes[0], classes[1])):
        raise Unfit(f"the condition {name} takes a {name_of(wanted)}, and is given a {name_of(given)}. Change one.")
