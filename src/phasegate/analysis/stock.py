"""A machine as a stock `transitions` machine of its own, for that library's tools."""

from collections.abc import Callable
from typing import Any

import transitions

from phasegate.analysis.edges import live_rules
from phasegate.definition.machine import STOPS, Machine
from phasegate.engine.guards import always
from phasegate.engine.rules import Rule


def as_transitions(machine: Machine, cls: Any = transitions.Machine, **options: Any) -> Any:
    """A new machine of that class, with the same states and a transition for each rule. `options` go to the class.

    It belongs to no run, so it counts nothing: a trigger's arguments say which conditions hold. `rule` names a limit
    that is reached, and `return_to` the target that is picked, as in `stock.FAILURE(rule="failure-limit")`.
    """
    states = [*machine.states, *([machine.controller.name] if machine.controller else []), *STOPS]
    listed = [
        {
            "trigger": str(rule.trigger),
            "source": [rule.source],
            "dest": rule.target,
            "conditions": _tests(machine, rule),
        }
        for rule in live_rules(machine)
    ]
    return cls(states=states, transitions=listed, initial=machine.initial, **{"auto_transitions": False} | options)


def _tests(machine: Machine, rule: Rule) -> list[Callable[..., bool]]:
    """Each is named, since the library's diagrams show a condition by its name."""

    def holds(**given: Any) -> bool:
        return bool(given.get("rule", "table") == rule.name)

    def is_picked(**given: Any) -> bool:
        return bool((given.get("return_to") or default) == rule.cell)

    state = machine.states.get(rule.source)
    targets = state.on.get(rule.trigger, ()) if state else ()
    default = targets[0] if targets else None
    words = state.words_for(rule.trigger, rule.cell or "") if state else ""
    holds.__name__ = rule.guard.__name__ if rule.name == "table" else rule.name
    is_picked.__name__ = words or f"to {rule.cell}"
    tests: list[Callable[..., bool]] = [] if rule.guard is always else [holds]
    is_only_way = targets == (rule.cell,)
    return tests if rule.cell is None or is_only_way else [*tests, is_picked]
