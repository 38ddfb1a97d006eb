"""The rules that move a run, as the guarded transitions of one `transitions` machine.

A machine file says only where each of the five codes leads from each state: a table, whose cells list targets. That
is not enough to keep an agent honest. A third FAILURE in a row must call a person, whatever the table says, and so must
an open P1 error. Written as `if`s around the state machine, such limits would be missing from its diagram. So each is
a transition of its own, with a guard, placed ahead of the table's. The library tries a trigger's transitions in order
and takes the first whose guards hold, which makes the order of `rules_of` the order of precedence. The winner's name
goes into the trail as the entry's `rule`. Diagrams, worst-case bounds and test paths are read from the same rules.

The triggers are the five codes, and `fault`, `child-stopped`, `open-errors`, `files-changed`, `resume` and `cancel`.
Before any guard runs, `_admit` refuses an outcome that does not fit the state, and `_count` updates the counters and
notes which target the outcome picked (`model.cell`). The guards, in `guards.py`, then only read.

All the runs of a definition share one `transitions.Machine`, to which no model is ever added. Each decision fires a
trigger on a throwaway `Model`, so threads need no lock, and an exception leaves nothing half done.
"""

import logging
from collections.abc import Callable, Iterator
from functools import lru_cache

import transitions
from attrs import frozen

from phasegate.contract.concerns import UNREVIEWED
from phasegate.contract.exceptions import InvalidOutcome
from phasegate.contract.outcomes import CLASSES, Code
from phasegate.contract.scans import FILES_CHANGED, STALE_GATE
from phasegate.definition.approvals import gates_before, is_approval
from phasegate.definition.machine import CANCELLED, ESCALATED, FAILED, HALTED, RESUMABLE, STOPS, Machine, State
from phasegate.definition.reviewers import is_last_chance
from phasegate.definition.seals import stale_targets
from phasegate.engine import budgets, guards
from phasegate.engine.model import Model

FAULT, CHILD_STOPPED, RESUME, CANCEL = "fault", "child-stopped", "resume", "cancel"
OPEN_ERRORS = "open-errors"

_NAME = "phasegate"


@frozen
class Rule:
    """On `trigger`, go from `source` to `target` if `guard` holds. With a `cell`, only if that target was picked."""

    name: str
    trigger: str
    source: str
    target: str
    guard: Callable[[Model], bool] = guards.always
    cell: str | None = None

    def transition(self) -> transitions.Transition:
        conditions = [self.guard]
        if self.cell:
            conditions = [self._is_picked] if self.guard is guards.always else [self.guard, self._is_picked]
        return transitions.Transition(self.source, self.target, conditions=conditions, after=self._sign)  # type: ignore[arg-type]

    def _is_picked(self, model: Model) -> bool:
        return model.cell == self.cell

    def _sign(self, model: Model) -> None:
        model.rule, model.position.state = self.name, model.state


def rules_of(machine: Machine, *, watched: bool = False) -> Iterator[Rule]:
    """Every rule of a machine, in the order in which they are tried. `watched` is as for `is_approval`."""
    for code in Code:
        for state in machine.states.values():
            yield from _outcome_rules(machine, state, code)
    for name in machine.states:
        if machine.states[name].fallback:
            yield Rule("fallback", FAULT, name, name, guards.needs_fallback)
        yield Rule("permanent-fault", FAULT, name, HALTED, guards.fault_is_permanent)
        yield Rule("retries-exhausted", FAULT, name, HALTED, guards.out_of_retries)
        yield Rule("retry", FAULT, name, name, guards.has_fault)
        for budget in budgets.rules_for(machine.limits):
            yield Rule(budget, FAULT, name, HALTED, guards.out_of(budget))
        if is_approval(machine, machine.states[name], watched=watched):
            for gate in dict.fromkeys([*gates_before(machine, name), *stale_targets(machine, name)]):
                yield Rule(FILES_CHANGED, FILES_CHANGED, name, gate, cell=gate)
    resting = [machine.controller.name] if machine.controller and machine.has_backlog else []
    for name in resting:
        yield Rule(OPEN_ERRORS, OPEN_ERRORS, name, ESCALATED)
        yield from (
            Rule(budget, FAULT, name, HALTED, guards.out_of(budget)) for budget in budgets.rules_for(machine.limits)
        )
    for name in (*machine.delegations, *resting):
        yield Rule(CHILD_STOPPED, CHILD_STOPPED, name, ESCALATED, guards.a_child_is_escalated)
        yield Rule(CHILD_STOPPED, CHILD_STOPPED, name, HALTED, guards.a_child_is_halted)
    if controller := machine.controller:
        yield Rule("table", Code.SUCCESS, controller.name, controller.task, guards.has_next_task)
        yield Rule("all-skipped", Code.SUCCESS, controller.name, FAILED, guards.skipped_every_task)
        yield Rule("table", Code.SUCCESS, controller.name, controller.finished)
    for stop in RESUMABLE:
        for name in (*machine.states, *([controller.name] if controller else [])):
            yield Rule(RESUME, RESUME, stop, name, cell=name)
    for name in (*machine.states, *resting, *RESUMABLE):
        yield Rule(CANCEL, CANCEL, name, CANCELLED)


def _outcome_rules(machine: Machine, state: State, code: Code) -> Iterator[Rule]:
    """The rules for one code in one state: for each target that it can pick, the limits and then that target."""
    listed, if_stale = state.on[code], stale_targets(machine, state.name) if code is Code.FAILURE else ()
    if_overruled = {_cell(state, code, None, failed) for failed in (False, True) if code is Code.FAILURE}
    for cell in dict.fromkeys((*listed, *sorted(if_overruled), *if_stale)):
        halts = code is Code.MISSING and cell not in STOPS and state.halt_on_missing
        is_last = code is Code.SUCCESS and is_last_chance(machine, state.name, cell)
        # fmt: off
        table = (
            # rule             applies to this cell if  and holds when            leads to
            ("missing",        halts,                   guards.always,            HALTED),
            ("failure-limit",  code is Code.FAILURE,    guards.too_many_failures, ESCALATED),
            ("timeout-limit",  code is Code.TIMEOUT,    guards.too_many_timeouts, ESCALATED),
            ("stall-limit",    code is Code.PARTIAL,    guards.too_many_stalls,   ESCALATED),
            ("blocking-error", cell not in RESUMABLE,   guards.has_open_p1,       ESCALATED),
            ("step-limit",     cell not in STOPS,       guards.out_of_steps,      ESCALATED),
            (UNREVIEWED,       is_last,                 guards.has_open_concern,  HALTED),
            (STALE_GATE,       cell in if_stale,        guards.is_stale,          cell),
            ("overruled",      cell in if_overruled,    guards.was_overruled,     cell),
            ("table",          cell in listed,          guards.always,            cell),
        )
        # fmt: on
        for name, applies, guard, target in table:
            if applies:
                yield Rule(name, code, state.name, target, guard, cell)


def _cell(state: State, code: Code, return_to: str | None, check_failed: bool) -> str:
    """The target that an outcome picks. A failed check is work to put right, so it never fails the run at once."""
    target = state.target(code, return_to)
    return state.name if check_failed and target == FAILED else target


def _admit(model: Model) -> None:
    """Refuse anything but a valid outcome of the trigger's code. A controller's pass carries none."""
    outcome, code = model.outcome, model.trigger
    if code not in CLASSES or model.state not in model.machine.states:
        model.outcome = None
    elif not isinstance(outcome, CLASSES[code]):
        raise InvalidOutcome([f"The {code} trigger takes a {CLASSES[code].__name__} and nothing else."])
    elif (tasks := getattr(outcome, "tasks", None)) or outcome.return_to:
        required = model.machine.requirements(model.state, not model.position.plan.total)
        if problems := required.problems(code, outcome.return_to, tasks):
            raise InvalidOutcome(problems)


def _count(model: Model) -> None:
    """Count the outcome, and note the target that it picks, before any guard looks."""
    if outcome := model.outcome:
        position, state = model.position, model.state
        position.counters = position.counters.after(state, outcome)
        model.streak = position.counters.streak(state, outcome.code)
        model.cell = _cell(model.machine.states[state], outcome.code, outcome.return_to, model.check_failed)
        if model.stale and (seal := position.files.seal):
            model.cell = seal.state


@lru_cache(maxsize=256)
def compiled(machine: Machine) -> transitions.Machine:
    """The `transitions` machine that all the runs of a definition share. No model is ever added to it."""
    engine = transitions.Machine(
        model=None,
        name=_NAME,
        states=[*machine.states, *([machine.controller.name] if machine.controller else []), *STOPS],
        initial=machine.initial,
        auto_transitions=False,
        prepare_event=[_admit, _count],
    )
    # `add_transition` would take states named `*` and `=` for wildcards.
    triggers = (*Code, FAULT, CHILD_STOPPED, OPEN_ERRORS, FILES_CHANGED, RESUME, CANCEL)
    engine.events |= {trigger: transitions.Event(trigger, engine) for trigger in triggers}
    for rule in rules_of(machine, watched=True):  # Any definition may be run as a child.
        engine.events[rule.trigger].add_transition(rule.transition())
    return engine


def try_trigger(model: Model, trigger: str) -> bool:
    """Let the machine decide. False if no rule holds."""
    model.trigger = trigger
    # The library moves the first argument, and passes the second to each guard and callback.
    return compiled(model.machine).events[trigger].trigger(model, model)


def fire(model: Model, trigger: str) -> None:
    """Let the machine decide something that the rules always have an answer to."""
    if not try_trigger(model, trigger):
        raise transitions.MachineError(f"No rule holds for {trigger} in {model.state}.")


def _is_for_the_host(record: logging.LogRecord) -> bool:
    """The library logs each callback at INFO, after its machine's name. Ours would flood the host's log."""
    return record.levelno > logging.INFO or not (isinstance(record.args, tuple) and f"{_NAME}: " in record.args[:1])


logging.getLogger("transitions.core").addFilter(_is_for_the_host)
