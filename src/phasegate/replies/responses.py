"""What the SDKs of OpenAI, Anthropic and LangChain give back for one call of a model.

Each is known by the shape of its dump, so none of those packages is imported.
"""

from collections.abc import Mapping

from attrs import frozen

from phasegate.contract import exit_codes
from phasegate.contract.client_errors import FINAL_CODES
from phasegate.contract.events import Result, Usage
from phasegate.contract.faults import Fault, permanent_fault, rejection
from phasegate.contract.step import Step
from phasegate.replies.error_reply import joined
from phasegate.replies.json_values import whole_value
from phasegate.replies.message import read_message
from phasegate.replies.programs.envelope import CUT_SHORT, cut_short
from phasegate.replies.programs.fields import ANTHROPIC_CACHE, Event, objects, part, text, tokens, total, usage
from phasegate.replies.raw_report import RawReport
from phasegate.text.json_data import dumps

_REFUSED = ("refusal", "content_filter", "content_filtered", "guardrail_intervened", "safety")
_UNFINISHED = ("pause_turn", "failed", "incomplete", "cancelled", "queued", "in_progress")
_GARBLED = ("malformed_model_output", "malformed_tool_use")
_ENDING_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
"""LangChain passes on each service's own key: that of OpenAI, Anthropic, Bedrock and Ollama."""
_LANGCHAIN = ("ai", "AIMessage", "AIMessageChunk")


@frozen
class Response:
    text: str
    calls: list[object]
    """The arguments of each tool call."""
    ending: str
    """Why the model stopped, in its service's word."""
    usage: Usage | None = None
    complaint: str = ""
    """What the model or its service said instead of an answer."""

    def result(self, step: Step | None) -> Result:
        """The report may be in the text, or be the arguments of a tool call."""
        calls = [whole_value(call) if isinstance(call, str) else call for call in self.calls]
        reports = [call for call in calls if isinstance(call, Mapping) and RawReport.of(call).is_report]
        said = "\n\n".join([self.text, *map(dumps, reports)]).strip()
        content = read_message(said, step).content
        if fault := self._fault(said, waits_for_a_tool=len(reports) < len(calls)):
            content = joined(fault, content.errors)
        return Result(content, self.usage)

    def _fault(self, said: str, *, waits_for_a_tool: bool) -> Fault | None:
        """A model that had not finished has given no report, whatever its text holds so far."""
        why = f"({self.ending}). {self.complaint}".strip()
        if self.ending in _REFUSED or self.ending in FINAL_CODES:
            return permanent_fault(f"The model's service refused the request {why}")
        if self.ending in CUT_SHORT:
            return cut_short(said)
        if self.ending in _UNFINISHED or self.ending in _GARBLED:
            return Fault(f"The model did not finish its reply {why}", exit_codes.EXIT_EXEC_AGENT_FAILED)
        if waits_for_a_tool:
            return rejection(["The reply ends with a tool call that nothing will answer. End it with a report."], said)
        return None


def response_in(data: Event) -> Response | None:
    """The response that this is the dump of, if it is one."""
    kind = data.get("type")
    if "code" in data:
        return None
    if data.get("object") == "chat.completion":
        choice = next(iter(objects(data.get("choices"))), {})
        return _chat(part(choice, "message"), text(choice.get("finish_reason")), part(data, "usage"))
    if data.get("object") == "response":
        return _openai_response(data)
    if kind == "message" and data.get("role") == "assistant" and isinstance(data.get("content"), list):
        return _anthropic(data)
    if kind is None and data.get("role") == "assistant":
        return _chat(data, "", {})
    if kind in _LANGCHAIN:
        return _langchain(part(data, "data") or data)
    if kind == "constructor" and part(data, "kwargs").get("type") in _LANGCHAIN:
        return _langchain(part(data, "kwargs"))
    return None


def _chat(message: Event, ending: str, counts: Event) -> Response:
    calls = [part(call, "function").get("arguments") for call in objects(message.get("tool_calls"))]
    used = usage(None, total(counts.get("prompt_tokens")), total(counts.get("completion_tokens")))
    refusal = text(message.get("refusal"))
    return Response(_words(message.get("content")), calls, "refusal" if refusal else ending, used, refusal)


def _openai_response(data: Event) -> Response:
    items, error = objects(data.get("output")), part(data, "error")
    messages = [item for item in items if item.get("type") == "message" and item.get("phase") != "commentary"]
    blocks = [block for message in messages for block in objects(message.get("content"))]
    refusal = "".join(text(block.get("refusal")) for block in blocks)
    causes = (refusal and "refusal", part(data, "incomplete_details").get("reason"), error.get("code"))
    known = (text(cause) for cause in causes if text(cause) in (*CUT_SHORT, *_REFUSED, *FINAL_CODES))
    return Response(
        _words(blocks),
        [item.get("arguments") for item in items if item.get("type") == "function_call"],
        next(known, text(data.get("status"))),
        tokens(part(data, "usage")),
        refusal or text(error.get("message")),
    )


def _anthropic(data: Event) -> Response:
    blocks = objects(data.get("content"))
    calls = [block.get("input") for block in blocks if block.get("type") == "tool_use"]
    used = tokens(part(data, "usage"), *ANTHROPIC_CACHE)
    return Response(_words(blocks), calls, text(data.get("stop_reason")), used)


def _langchain(message: Event) -> Response:
    facts, refusal = part(message, "response_metadata"), text(part(message, "additional_kwargs").get("refusal"))
    endings = (part(facts, "incomplete_details").get("reason"), *map(facts.get, _ENDING_KEYS))
    return Response(
        _words(message.get("content")),
        [call.get("args") for key in ("tool_calls", "invalid_tool_calls") for call in objects(message.get(key))],
        "refusal" if refusal else next(filter(None, map(text, endings)), "").lower(),
        tokens(part(message, "usage_metadata")),
        refusal,
    )


def _words(content: object) -> str:
    """The text of a message, without the model's thinking."""
    blocks = content if isinstance(content, list) else [content]
    spoken = (
        block.get("text") if isinstance(block, Mapping) and block.get("type") in ("text", "output_text") else block
        for block in blocks
    )
    return "".join(map(text, spoken))
