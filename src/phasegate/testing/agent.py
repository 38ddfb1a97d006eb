"""A stand-in for an agent."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.step import Step
from phasegate.testing.items import Answer, checked_item, checked_script, is_act
from phasegate.testing.results import reply_of, result_of


class ScriptEnded(BaseException):
    """A scripted agent was given a step too many. As an `Exception`, it would be retried as the agent's fault."""


class ScriptedAgent:
    """A handler that gives each reply of its script in turn, and raises each exception.

    `steps` has every step that it was given, and `unused` the items that are left.
    """

    is_script = True
    """It may do a manual state or a gate with no `replace`."""

    def __init__(self, script: Iterable[object]) -> None:
        self.steps: list[Step] = []
        self._left = deque(map(checked_item, checked_script(script)))
        if any(is_act(item) or (isinstance(item, Answer) and (item.objections or item.by)) for item in self._left):
            raise InvalidArgument(
                "An agent cannot overrule, withhold, resume or cancel.",
                "Use `simulate` for this script, or give the run `checks` and call its own methods.",
            )

    @property
    def unused(self) -> list[object]:
        return list(map(reply_of, self._left))

    def __call__(self, step: Step) -> Any:
        self.steps.append(step)
        if not self._left:
            raise ScriptEnded(f"The script has no item {len(self.steps)}, for attempt {step.attempt} at {step.state}.")
        item = self._left.popleft()
        if isinstance(item, BaseException):
            raise item
        return result_of(item, step) if isinstance(item, Answer) else reply_of(item, step)
