"""What the handlers for agent frameworks share: one attempt is one turn of the step's conversation."""

import asyncio
import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Coroutine, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from phasegate.adapters.own_output import OwnOutput
from phasegate.contract.events import CUT_OFF, Result, Usage, added
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.faults import Fault
from phasegate.contract.step import Step, source_of
from phasegate.execution.attempt import timed_out
from phasegate.execution.debugging import placed
from phasegate.replies.reader import read_reply
from phasegate.text.phrases import duration, suggestion

AgentHandler = Callable[[Step], Coroutine[Any, Any, Result]]

_LONGEST_TOKEN = 4_000

# By the run object, not its id: two runs may have one id, and a run that is dropped takes its conversation with it.
_unfinished: WeakKeyDictionary[object, tuple[tuple[str, type], Any]] = WeakKeyDictionary()


class Exchange(ABC):
    """One call of an agent, made through one framework's API."""

    def __init__(self, step: Step, output: OwnOutput) -> None:
        self._given = step
        self.output = output

    @property
    def step(self) -> Step:
        return self.output.asked_in(self._given)

    @abstractmethod
    async def ask(self, history: Any) -> tuple[object, Any]:
        """Send the prompt after the history, if there is any. Gives the reply and the history that ends with it."""

    @abstractmethod
    def explain(self, error: Exception) -> Fault | str:
        """The fault that an error stands for or, if the agent only ran into a limit, a sentence that says so."""

    @abstractmethod
    def usage(self) -> Usage | None:
        """What has been used so far, however the call ended."""

    async def result(self) -> Result:
        step = self.step
        topic = (step.id, type(self))
        earlier, history = _unfinished.pop(source_of(step), (None, None))
        history = history if earlier == topic else None
        # Just ahead of the driver's own limit, so that the TIMEOUT can say that it was the agent that ran out.
        timer = asyncio.timeout(step.timeout and max(step.timeout - 1, step.timeout * 0.9))
        try:
            async with timer:
                reply, history = await self.ask(history)
            result = self.output.validated(read_reply(reply, self.step))
        except asyncio.CancelledError:
            source_of(step).meter.add(self.usage())
            raise
        except Exception as error:
            late = f"The agent was cancelled at its time limit of {duration(step.timeout or 0)}."
            cause = late if timer.expired() else self.explain(error)
            if isinstance(cause, Fault):
                result = Result(placed(cause, error, step))
            else:
                result = timed_out(step, cause, time.time())
        if history and isinstance(result.content, Fault):
            _unfinished[source_of(step)] = (topic, history)
        result.usage = added(self.usage(), CUT_OFF) if timer.expired() else self.usage()
        return result


def emit_text(step: Step, text: str) -> None:
    """A model may send a whole reply as one token, which could be more than `emit` takes at once."""
    for start in range(0, len(text), _LONGEST_TOKEN):
        step.emit(text[start : start + _LONGEST_TOKEN])


def check_options(options: Mapping[str, Any], run: Callable[..., Any], taken: Collection[str]) -> None:
    """Refuse now what the framework's `run` would refuse on every attempt, and what the handler sets itself."""
    known = [name for name in inspect.signature(run).parameters if name not in taken]
    for name in options:
        if name in taken:
            raise InvalidArgument(
                f"The handler cannot take `{name}`: it keeps each step's conversation, output and retries itself.",
                "Leave it out.",
            )
        if name not in known:
            raise InvalidArgument(f"`{run.__qualname__}` has no option `{name}`.", suggestion(name, known))
