"""The budgets: what a run has used of its money, tokens and time, and which of those limits it has reached."""

from __future__ import annotations

from attrs import frozen

from phasegate.contract.events import Author, Collect, Result, Usage
from phasegate.contract.faults import Fault
from phasegate.definition.machine import Limits, Machine
from phasegate.engine.model import Model
from phasegate.engine.position import Position
from phasegate.text.phrases import duration

COST, TOKENS, TIME = RULES = "cost-limit", "token-limit", "time-limit"

_NO_USAGE = Usage()
_SINCE = "since it started or last resumed; the limit is"
_UNPRICED = (
    "An agent's attempt reported no cost, or was cut off, so the cost limit may not count all of it. "
    "`limits.time` binds any agent."
)


@frozen
class Spending:
    """What has been used since the start or the last resume."""

    cost: float = 0
    tokens: int = 0
    seconds: float = 0
    task_cost: float = 0

    @classmethod
    def of(cls, position: Position) -> Spending:
        return cls(position.spent, position.tokens, position.worked, position.task_spent)

    def reached(self, limits: Limits) -> dict[str, str]:
        """The rule of each budget that is used up, with its reason."""
        found = {}
        if limits.cost and self.cost >= limits.cost:
            found[COST] = f"The run has spent ${self.cost:g} {_SINCE} ${limits.cost:g}."
        elif limits.task_cost and self.task_cost >= limits.task_cost:
            found[COST] = f"The task has spent ${self.task_cost:g} {_SINCE} ${limits.task_cost:g}."
        if limits.tokens and self.tokens >= limits.tokens:
            found[TOKENS] = f"The run has used {self.tokens:,} tokens {_SINCE} {limits.tokens:,}."
        if limits.time and self.seconds >= limits.time:
            found[TIME] = f"The run has worked for {duration(self.seconds)} {_SINCE} {duration(limits.time)}."
        return found


def rules_for(limits: Limits) -> list[str]:
    """The rules of the budgets that a machine sets."""
    amounts = limits.cost or limits.task_cost, limits.tokens, limits.time
    return [rule for rule, amount in zip(RULES, amounts, strict=True) if amount]


def is_free(machine: Machine, name: str) -> bool:
    """Whether no agent takes part in a state. The one that does a task's work is never taken to be free."""
    state = machine.states.get(name)
    if state is None or (machine.controller and name == machine.controller.task):
        return False
    return "agent" not in (state.delegation.kinds if state.delegation else {state.kind})


def allows_free_steps(machine: Machine, position: Position) -> bool:
    """In a backlog only `limits.time` holds back the steps that cost nothing, so work that is paid for can land."""
    return bool(machine.backlog and position.rules > 1) and TIME not in Spending.of(position).reached(machine.limits)


def charge(model: Model, result: Result | Collect) -> None:
    """Count what an attempt, or the run's children, used."""
    position, limits, usage = model.position, model.machine.limits, result.usage or _NO_USAGE
    if usage.cost:
        # Rounding lets ten reports of 0.1 reach a limit of 1.
        position.spent = round(position.spent + usage.cost, 9)
        if limits.task_cost and (position.plan.current or not model.machine.controller):
            position.task_spent = round(position.task_spent + usage.cost, 9)
    if limits.tokens:
        position.tokens += (usage.input_tokens or 0) + (usage.output_tokens or 0)
    position.worked += result.seconds or 0


def charge_wait(model: Model, wait: float) -> None:
    """Count the wait for a retry before it begins, so that the run never sleeps past `limits.time`."""
    if model.machine.limits.time:
        model.position.worked += wait


def renew(position: Position) -> None:
    """Start every budget afresh, as a person's resume does."""
    position.spent = position.task_spent = position.worked = position.tokens = 0


def is_agents(model: Model, state: str) -> bool:
    """Whether an agent does the state."""
    spec = model.machine.states.get(state)
    return spec is not None and spec.kind == "agent"


def notice_unpriced(model: Model, result: Result) -> None:
    """Before an attempt's entry is recorded, mark it if an agent made the attempt and its whole cost is not known."""
    usage, content, by_agent = result.usage or _NO_USAGE, result.content, is_agents(model, model.state)
    states_none = usage.cost is None and result.author is not Author.PERSON and by_agent
    # A fault with neither a reply nor a token, such as a refused connection, has cost nothing.
    has_worked = not isinstance(content, Fault) or content.problems or usage.input_tokens or usage.output_tokens
    if (states_none and has_worked) or (usage.unpriced and by_agent):
        model.first["unpriced"] = True
    if usage.unpriced or (states_none and result.author is Author.AGENT and not isinstance(content, Fault)):
        warn_of_unpriced(model)


def warn_of_unpriced(model: Model) -> None:
    """Have the event's first entry warn, once in a run, that a cost is missing. A backlog warns for its tasks."""
    position, limits = model.position, model.machine.limits
    if (limits.cost or limits.task_cost) and not position.unpriced:
        position.unpriced = True
        if not model.machine.is_task:
            model.first["warning"] = _UNPRICED
