"""An agent of the OpenAI Agents SDK as a handler."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from phasegate.adapters.conversation import AgentHandler, Exchange, check_options, emit_text
from phasegate.adapters.own_output import OwnOutput
from phasegate.contract.client_errors import FINAL_CODES
from phasegate.contract.events import Usage
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.exit_codes import EXIT_EXEC_AGENT_FAILED
from phasegate.contract.extras import needs
from phasegate.contract.faults import Fault, PermanentError, TransientError, classify, describe, permanent_fault
from phasegate.contract.step import Step
from phasegate.replies.strict import is_strict

with needs("openai-agents"):
    import openai
    from agents import (
        Agent,
        AgentOutputSchema,
        AgentOutputSchemaBase,
        RunContextWrapper,
        Runner,
        RunResultStreaming,
        TResponseInputItem,
        exceptions,
    )

__all__ = ["as_handler"]

_History = tuple[Agent[Any], list[TResponseInputItem]]
"""The agent that spoke last, which after a handoff is not the first, and all that was said."""

_TAKEN = (
    *("starting_agent", "input", "error_handlers"),
    *("session", "conversation_id", "previous_response_id", "auto_previous_response_id"),
)
_PERMANENT = (
    exceptions.InputGuardrailTripwireTriggered,
    exceptions.OutputGuardrailTripwireTriggered,
    exceptions.ToolInputGuardrailTripwireTriggered,
    exceptions.ToolOutputGuardrailTripwireTriggered,
    exceptions.ModelRefusalError,
    exceptions.UserError,
)
# Of a response that failed or was cut short, the SDK keeps only the fields that it prints into its message.
_ENDED = re.compile(r"Responses stream ended with terminal event .*?\b(?:code|reason)='?(\w+)")


def as_handler(agent: Agent[Any], *, stream: bool = False, **options: Any) -> AgentHandler:
    """A handler that gives each step to the agent. `options`, such as `max_turns`, go to `Runner.run`.

    With `stream`, the model is asked for a stream, whose tokens go to `step.emit`.
    """
    if not isinstance(agent, Agent):
        raise InvalidArgument(f"Expected an Agent of the OpenAI Agents SDK, not {type(agent).__name__}.")
    check_options(options, Runner.run, _TAKEN)
    output = OwnOutput(_output_type(agent))
    return lambda step: _Exchange(step, output, agent, options, stream).result()


def _output_type(agent: Agent[Any]) -> object:
    return agent.output_type.output_type if isinstance(agent.output_type, AgentOutputSchema) else agent.output_type


class _Report(AgentOutputSchemaBase):
    def __init__(self, step: Step) -> None:
        self._schema = step.schema

    def is_plain_text(self) -> bool:
        return False

    def name(self) -> str:
        return "report"

    def json_schema(self) -> dict[str, Any]:
        return self._schema

    def is_strict_json_schema(self) -> bool:
        return is_strict(self._schema)

    def validate_json(self, json_str: str) -> str:
        """The text as it is: the run's own reader judges it."""
        return json_str


class _Exchange(Exchange):
    def __init__(
        self, step: Step, output: OwnOutput, agent: Agent[Any], options: Mapping[str, Any], stream: bool
    ) -> None:
        super().__init__(step, output)
        # A wrapper of our own keeps the usage within reach when the run raises.
        self.agent, self.context = agent, RunContextWrapper(options.get("context"))
        self.options, self.stream = {**options, "context": self.context}, stream

    async def ask(self, history: _History | None) -> tuple[object, _History]:
        agent, said = history or (self.agent, [])
        if agent is not self.agent:
            self.output = OwnOutput(_output_type(agent))
        asked = agent.clone(output_type=_Report(self.step))
        run: Callable[..., Awaitable[Any]] = self._streamed if self.stream else Runner.run
        result = await run(
            asked,
            [*said, {"role": "user", "content": self.step.prompt}],
            # Left alone, the SDK asks again after an empty reply, and the trail would not show it.
            error_handlers={"invalid_final_output": lambda _: {"final_output": None, "include_in_history": False}},
            **self.options,
        )
        if result.interruptions:
            raise PermanentError("A tool call waits for approval, which a handler cannot give. Use a manual state.")
        last = agent if result.last_agent is asked else result.last_agent
        return result.final_output, (last, result.to_input_list(mode="normalized"))

    async def _streamed(self, *arguments: Any, **options: Any) -> RunResultStreaming:
        result = Runner.run_streamed(*arguments, **options)
        try:
            async for event in result.stream_events():
                if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                    emit_text(self.step, event.data.delta)
        except BaseException:
            result.cancel()  # The agent works in a task of its own, which would go on spending.
            raise
        return result

    def explain(self, error: Exception) -> Fault | str:
        message = describe(error)
        if isinstance(error, exceptions.MaxTurnsExceeded):
            return f"The agent reached a limit. {message}"
        if isinstance(error, exceptions.UserError) and isinstance(error.__cause__, Exception):
            return self.explain(error.__cause__)  # The SDK wraps whatever a tool raises.
        # The plain `OpenAIError` is a client that cannot be set up, such as one with no key.
        is_unset = type(error) is openai.OpenAIError
        ended = _ENDED.match(error.message) if isinstance(error, exceptions.ModelBehaviorError) else None
        if is_unset or (ended and ended[1] in FINAL_CODES) or isinstance(error, _PERMANENT):
            return permanent_fault(message)
        if isinstance(error, exceptions.ModelTimeoutError):
            return Fault(message, TransientError.exit_code)
        if isinstance(error, exceptions.AgentsException):
            return Fault(message, EXIT_EXEC_AGENT_FAILED)
        return classify(error)

    def usage(self) -> Usage | None:
        used = self.context.usage
        return Usage(None, used.input_tokens, used.output_tokens) if used.input_tokens or used.output_tokens else None
