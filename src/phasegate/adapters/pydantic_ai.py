"""A Pydantic AI agent as a handler."""

import copy
import json
from collections.abc import AsyncIterable, Coroutine, Mapping
from functools import partial
from typing import Any

from phasegate.adapters.conversation import AgentHandler, Exchange, check_options, emit_text
from phasegate.adapters.own_output import OwnOutput
from phasegate.contract.client_errors import asked_time, seconds
from phasegate.contract.events import Result, Usage
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.exit_codes import EXIT_EXEC_AGENT_FAILED
from phasegate.contract.extras import needs
from phasegate.contract.faults import Fault, TransientError, classify, describe, http_fault, permanent_fault
from phasegate.contract.step import Step

with needs("pydantic-ai"):
    from pydantic_ai import NativeOutput, PromptedOutput, StructuredDict, ToolOutput, capture_run_messages, exceptions
    from pydantic_ai.agent import AbstractAgent
    from pydantic_ai.messages import (
        ModelMessage,
        ModelResponse,
        PartDeltaEvent,
        PartStartEvent,
        TextPart,
        TextPartDelta,
        ToolCallPart,
        ToolCallPartDelta,
        repair_messages,
    )
    from pydantic_ai.usage import RunUsage

__all__ = ["as_handler"]

_TAKEN = ("user_prompt", "output_type", "message_history", "conversation", "deferred_tool_results", "usage", "retries")
_MODES: dict[type, str] = {ToolOutput: "output", NativeOutput: "outputs", PromptedOutput: "outputs"}
"""The ways in which a model can send its output, each with the field that holds the type."""
_PERMANENT = (
    exceptions.ModelQuotaExceededError,
    exceptions.ModelRequestRejectedError,
    exceptions.ContentFilterError,
    exceptions.UserError,
)


def as_handler(agent: AbstractAgent[Any, Any], *, stream: bool = False, **options: Any) -> AgentHandler:
    """A handler that gives each step to the agent. `options`, such as `deps`, go to `agent.run`.

    With `stream`, the model is asked for a stream, whose tokens go to `step.emit`.
    """
    if not isinstance(agent, AbstractAgent):
        raise InvalidArgument(f"Expected a Pydantic AI Agent, not {type(agent).__name__}.")
    check_options(options, agent.run, (*_TAKEN, "event_stream_handler") if stream else _TAKEN)
    given = agent.output_type
    output = OwnOutput(getattr(given, _MODES[type(given)]) if type(given) in _MODES else given)

    def handler(step: Step) -> Coroutine[Any, Any, Result]:
        streaming = {"event_stream_handler": partial(_emit_tokens, step)} if stream else {}
        return _Exchange(step, output, agent, options | streaming).result()

    return handler


async def _emit_tokens(step: Step, _: object, events: AsyncIterable[object]) -> None:
    """The report is often a tool call's arguments, so those count as tokens too."""
    async for event in events:
        match event:
            case (
                PartStartEvent(part=TextPart(content=token) | ToolCallPart(args=token))
                | PartDeltaEvent(delta=TextPartDelta(content_delta=token) | ToolCallPartDelta(args_delta=token))
            ) if token:
                emit_text(step, token if isinstance(token, str) else json.dumps(token))


def _report_type(given: object, step: Step) -> Any:
    """The step's report, to be sent in the way that the agent's own output would have been."""
    if type(given) not in _MODES:
        return StructuredDict(step.schema)
    mode = copy.copy(given)
    setattr(mode, _MODES[type(given)], StructuredDict(step.schema))
    return mode


class _Exchange(Exchange):
    def __init__(
        self, step: Step, output: OwnOutput, agent: AbstractAgent[Any, Any], options: Mapping[str, Any]
    ) -> None:
        super().__init__(step, output)
        self.agent, self.options, self.used = agent, options, RunUsage()

    async def ask(self, history: list[ModelMessage] | None) -> tuple[object, list[ModelMessage]]:
        with capture_run_messages() as messages:
            try:
                result = await self.agent.run(
                    self.step.prompt,
                    output_type=_report_type(self.agent.output_type, self.step),
                    message_history=history,
                    usage=self.used,
                    retries={"output": 0},
                    **self.options,
                )
            except exceptions.OutputRetriesExceeded as error:
                # Whatever it sent is ours to read, and to ask for again.
                last = next(message for message in reversed(messages) if isinstance(message, ModelResponse))
                sent = [call.args for call in last.tool_calls if call.tool_name == error.tool_name]
                return sent[-1] if sent else last.text, repair_messages(messages)
        return result.output, result.all_messages()

    def explain(self, error: Exception) -> Fault | str:
        if not isinstance(error, exceptions.UsageLimitExceeded | exceptions.RunTimedOut):
            return _fault(error)
        cap = getattr(self.options.get("usage_limits"), "cost_limit", None)
        if cap is not None and (self.used.cost or 0) > cap:
            return permanent_fault(f"The agent passed its spending cap of ${cap}.")
        return f"The agent reached a limit. {describe(error)}"

    def usage(self) -> Usage | None:
        used = self.used
        if not used.has_values():
            return None
        return Usage(None if used.cost is None else float(used.cost), used.input_tokens, used.output_tokens)


def _fault(error: Exception) -> Fault:
    message = describe(error)
    if isinstance(error, exceptions.FallbackExceptionGroup):
        # Another attempt may work as soon as any one of the models may.
        return min(map(_fault, error.exceptions), key=lambda fault: (fault.permanent, fault.retry_after or 0))
    if isinstance(error, _PERMANENT):
        return permanent_fault(message)
    if isinstance(error, exceptions.UnexpectedModelBehavior):
        return Fault(message, EXIT_EXEC_AGENT_FAILED)
    if (fault := classify(error)).permanent:
        return fault
    if isinstance(error, exceptions.ModelRateLimitError):
        return http_fault(429, message, **asked_time(error))
    if isinstance(error, exceptions.ModelAPIError) and not isinstance(error, exceptions.ModelHTTPError):
        return Fault(message, TransientError.exit_code, seconds(error.retry_after))
    return fault
