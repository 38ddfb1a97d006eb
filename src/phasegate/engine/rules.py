"""The rules, and their compilation to one `transitions` machine.

Its triggers are the five codes, `fault`, `resume` and `cancel`. A trigger first runs the callbacks
that admit and count an outcome. Then the transitions are tried in the order of the tables below,
and the first whose guard holds decides. Diagrams and test paths are read from the same transitions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import transitions
from attrs import frozen

from phasegate.contract.error_report import Severity
from phasegate.contract.exceptions import InvalidOutcome
from phasegate.contract.outcomes import CLASSES, Code
from phasegate.definition.machine import (
    CANCELLED,
    ESCALATED,
    FAILED,
    HALTED,
    RESUMABLE,
    STOPS,
    Machine,
    State,
)
from phasegate.engine.model import Turn

FAULT, RESUME, CANCEL = "fault", "resume", "cancel"

Guard = Callable[[Turn], bool]


def always(_: Turn) -> bool:
    return True


def _out_of_steps(turn: Turn) -> bool:
    if turn.next.counters.steps < turn.machine.limits.steps:
        return False
    controller, plan = turn.machine.controller, turn.next.plan
    if controller and turn.cell == controller.name:
        return not (plan.current or plan.has_next or controller.finished in STOPS)
    return True


def _out_of_retries(turn: Turn) -> bool:
    retry = turn.machine.states[turn.state].retry
    return turn.fault is not None and (
        turn.next.attempt > len(retry.waits) or turn.fault.asked_wait(turn.at) > retry.max_wait
    )


def _out_of_money(turn: Turn) -> bool:
    return turn.fault is None and turn.next.spent >= (turn.machine.limits.cost or float("inf"))


@frozen
class Limit:
    """A rule that overrides a cell."""

    name: str
    target: str
    applies: Callable[[State, Code, str], bool]
    """Whether it can ever hold for this state, code and cell."""
    holds: Guard


LIMITS = (
    Limit(
        "missing",
        HALTED,
        lambda state, code, cell: code is Code.MISSING and cell not in STOPS and state.halt_on_missing,
        always,
    ),
    Limit(
        "failure-limit",
        ESCALATED,
        lambda state, code, cell: code is Code.FAILURE,
        lambda turn: turn.streak >= turn.machine.limits.failures,
    ),
    Limit(
        "timeout-limit",
        ESCALATED,
        lambda state, code, cell: code is Code.TIMEOUT,
        lambda turn: turn.streak >= turn.machine.limits.timeouts,
    ),
    Limit(
        "stall-limit",
        ESCALATED,
        lambda state, code, cell: code is Code.PARTIAL,
        lambda turn: turn.next.counters.stalls(turn.state) >= turn.machine.limits.stalls,
    ),
    Limit(
        "blocking-error",
        ESCALATED,
        lambda state, code, cell: cell not in RESUMABLE,
        lambda turn: bool(turn.next.ledger.entries and turn.next.ledger.at(Severity.P1)),
    ),
    Limit("step-limit", ESCALATED, lambda state, code, cell: cell not in STOPS, _out_of_steps),
)


class Rule(transitions.Transition):
    """A transition with a name and one guard. With `cell`, it is tried only when that target was picked."""

    def __init__(self, name: str, source: str, dest: str, guard: Guard = always, cell: str | None = None) -> None:
        super().__init__(source, dest, conditions=[lambda event: guard(event.model)])  # type: ignore[arg-type]
        self.name, self.guard, self.cell, self.target = name, guard, cell, dest

    def execute(self, event_data: Any) -> bool:
        # The base class makes several calls and log records for each refused guard.
        turn = event_data.model
        if (self.cell is not None and self.cell != turn.cell) or not self.guard(turn):
            return False
        turn.state, turn.rule = self.target, self.name
        return True


class _Engine(transitions.Machine):
    def callbacks(self, funcs: Iterable[Any], event_data: Any) -> None:
        # The base class logs each callback at INFO, which would flood the host's log.
        for func in funcs:
            func(event_data)

    def get_model_state(self, model: Any) -> transitions.State:
        return self.states[model.state]


def compile_machine(machine: Machine) -> transitions.Machine:
    controller = [machine.controller.name] if machine.controller else []
    engine = _Engine(
        model=None,
        states=[*machine.states, *controller, *STOPS],
        initial=machine.initial,
        auto_transitions=False,
        send_event=True,
        prepare_event=[_admit, _count],
    )
    for trigger in (*map(str, Code), FAULT, RESUME, CANCEL):
        engine.events[trigger] = transitions.Event(trigger, engine)
    for trigger, rule in _rules(machine):
        engine.events[trigger].add_transition(rule)
    return engine


def rules_of(machine: Machine) -> Iterator[tuple[str, Rule]]:
    """Each trigger and transition of the compiled machine, in the order in which they are tried."""
    for trigger, event in machine.engine.events.items():
        for rules in event.transitions.values():
            yield from ((trigger, rule) for rule in rules if isinstance(rule, Rule))


def _rules(machine: Machine) -> Iterator[tuple[str, Rule]]:
    for name, state in machine.states.items():
        for code in Code:
            yield from ((code, rule) for rule in _cell_rules(state, code))
        yield (
            FAULT,
            Rule("permanent-fault", name, HALTED, lambda turn: bool(turn.fault and turn.fault.permanent)),
        )
        yield FAULT, Rule("retries-exhausted", name, HALTED, _out_of_retries)
        yield FAULT, Rule("retry", name, name, lambda turn: turn.fault is not None)
        if machine.limits.cost:
            yield FAULT, Rule("cost-limit", name, HALTED, _out_of_money)
    if controller := machine.controller:
        name = controller.name
        yield Code.SUCCESS, Rule("table", name, controller.task, lambda turn: turn.next.plan.has_next)
        yield Code.SUCCESS, Rule("all-skipped", name, FAILED, lambda turn: turn.next.plan.all_skipped)
        yield Code.SUCCESS, Rule("table", name, controller.finished)
    for stop in RESUMABLE:
        for name in (*machine.states, *([controller.name] if controller else [])):
            yield RESUME, Rule(RESUME, stop, name, cell=name)
    for name in (*machine.states, *RESUMABLE):
        yield CANCEL, Rule(CANCEL, name, CANCELLED)


def _cell_rules(state: State, code: Code) -> Iterator[Rule]:
    targets = state.on[code]
    overruled = {_cell(state, code, None, reopens) for reopens in (False, True) if code is Code.FAILURE}
    for cell in dict.fromkeys((*targets, *sorted(overruled))):
        for limit in LIMITS:
            if limit.applies(state, code, cell):
                yield Rule(limit.name, state.name, limit.target, limit.holds, cell)
        if cell in overruled:
            yield Rule("overruled", state.name, cell, lambda turn: turn.overruled, cell)
        if cell in targets:
            yield Rule("table", state.name, cell, cell=cell)


def _cell(state: State, code: Code, return_to: str | None, reopens: bool) -> str:
    target = state.target(code, return_to)
    return state.name if reopens and target == FAILED else target


def _admit(event_data: Any) -> None:
    """Refuse anything but a valid outcome of the trigger's code. A controller's pass carries none."""
    turn, trigger = event_data.model, event_data.event.name
    if trigger not in CLASSES or turn.state not in turn.machine.states:
        turn.outcome = None
    elif not isinstance(outcome := turn.outcome, CLASSES[trigger]):
        raise InvalidOutcome([f"The {trigger} trigger takes a {CLASSES[trigger].__name__} and nothing else."])
    elif (tasks := getattr(outcome, "tasks", None)) or outcome.return_to:
        terms = turn.machine.terms(turn.state, not turn.next.plan.total)
        if problems := terms.problems(trigger, outcome.return_to, tasks):
            raise InvalidOutcome(problems)


def _count(event_data: Any) -> None:
    """Update the counters, and note the cell, before any guard looks at them."""
    turn = event_data.model
    if outcome := turn.outcome:
        state, code = turn.state, outcome.code
        counters = turn.next.counters = turn.next.counters.after(state, outcome)
        turn.streak = counters.streak(state, code)
        turn.cell = _cell(turn.machine.states[state], code, outcome.return_to, turn.reopens)
