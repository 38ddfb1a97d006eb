"""The SDKs' own response objects, and their dumps, are read as replies with their tokens."""

import json
import subprocess
import sys

import anthropic.types
import openai.types.chat
import openai.types.responses
import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, message_to_dict

from phasegate import Run, load_machine

from support import error, sample, single

REPORT = f"It is done.\n{json.dumps(sample('SUCCESS'))}"
THOUGHT = json.dumps(sample("FAILURE"))


def completion(text=REPORT, ending="stop", call=None, **message):
    calls = call and [{"id": "c", "type": "function", "function": {"name": "f", "arguments": json.dumps(call)}}]
    message |= {"role": "assistant", "content": text, "tool_calls": calls}
    return openai.types.chat.ChatCompletion(
        id="c",
        object="chat.completion",
        created=1,
        model="m",
        choices=[{"index": 0, "finish_reason": ending, "message": message}],
        usage={"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107},
    )


def response(text=REPORT, call=None, **fields):
    said = [{"type": "output_text", "text": text, "annotations": []}]
    output = [
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": THOUGHT}]},
        {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": said},
        *([{"type": "function_call", "call_id": "c", "name": "f", "arguments": json.dumps(call)}] if call else ()),
    ]
    counts = {"input_tokens": 100, "output_tokens": 7, "total_tokens": 107}
    usual = {"id": "r", "object": "response", "status": "completed", "output": output, "usage": counts}
    return openai.types.responses.Response.construct(**usual | fields)  # As the SDK's client builds it.


def message(text=REPORT, ending="end_turn", call=None):
    blocks = [{"type": "thinking", "thinking": THOUGHT, "signature": "s"}, {"type": "text", "text": text}]
    return anthropic.types.Message(
        id="m",
        type="message",
        role="assistant",
        model="m",
        stop_reason=ending,
        content=blocks + ([{"type": "tool_use", "id": "t", "name": "f", "input": call}] if call else []),
        usage={
            "input_tokens": 10,
            "cache_read_input_tokens": 70,
            "cache_creation_input_tokens": 20,
            "output_tokens": 7,
        },
    )


def ai_message(text=REPORT, call=None, **facts):
    return AIMessage(
        [{"type": "reasoning", "reasoning": THOUGHT}, {"type": "text", "text": text}],
        tool_calls=[{"id": "t", "name": "f", "args": call}] if call else [],
        usage_metadata={"input_tokens": 100, "output_tokens": 7, "total_tokens": 107},
        response_metadata=facts,
    )


each_sdk = pytest.mark.parametrize("made", [completion, response, message, ai_message])


def entry_after(reply):
    run = Run.start(load_machine(single()))
    run.report(reply)
    assert (run.metrics.input_tokens, run.metrics.output_tokens) == (100, 7)
    return run.trail[-1]


@each_sdk
@pytest.mark.parametrize("form", [lambda r: r, lambda r: r.model_dump(), lambda r: r.model_dump_json(indent=1)])
def test_a_response_is_a_reply_with_its_tokens(made, form):
    assert entry_after(form(made())).outcome.to_dict() == sample("SUCCESS")


@pytest.mark.parametrize(
    "reply", [dumpd(ai_message()), message_to_dict(ai_message()), message().to_dict(), completion().to_json()]
)
def test_the_sdks_other_dumps_are_read_too(reply):
    assert entry_after(reply).target == "COMPLETED"


def test_the_message_of_a_completion_is_a_reply():
    assert Run.start(load_machine(single())).report(completion().choices[0].message).target == "COMPLETED"


@each_sdk
def test_the_report_may_be_a_tool_call(made):
    assert entry_after(made("Here it is.", call={"result": sample("SUCCESS")})).target == "COMPLETED"
    assert "different codes" in entry_after(made(call=sample("FAILURE"))).fault.message


@each_sdk
def test_a_model_that_still_waits_for_a_tool_has_not_succeeded(made):
    assert "a tool call that nothing will answer" in entry_after(made(call={"path": "a.py"})).fault.message


@each_sdk
def test_a_rejection_quotes_the_models_words_and_keeps_their_errors(made):
    words = json.dumps({"code": "SUCCESS", "errors": [error()]})
    fault = entry_after(made(words)).fault
    assert (fault.reply, fault.errors[0].error_code) == (words, "slow-query")


@pytest.mark.parametrize(
    "reply",
    [
        completion(ending="length"),
        response(status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
        message(ending="max_tokens"),
        ai_message(finish_reason="MAX_TOKENS"),
        ai_message(stopReason="max_tokens"),
        ai_message(done_reason="length"),
    ],
)
def test_a_reply_that_was_cut_off_is_asked_for_again(reply):
    assert "cut off at the model's token limit" in entry_after(reply).fault.problems[0]


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        (completion(None, refusal="I cannot."), "permanent-fault"),
        (completion(ending="content_filter"), "permanent-fault"),
        (message(ending="refusal"), "permanent-fault"),
        (ai_message(stopReason="guardrail_intervened"), "permanent-fault"),
        (ai_message(stopReason="content_filtered"), "permanent-fault"),
        (ai_message(stopReason="malformed_model_output"), "retry"),
        (message(ending="pause_turn"), "retry"),
        (response(status="failed", error={"code": "server_error", "message": "Sorry."}), "retry"),
    ],
)
def test_a_refusal_or_a_failed_call_is_a_fault(reply, rule):
    assert entry_after(reply).rule == rule


def test_reading_a_dump_imports_no_sdk():
    program = (
        "import sys, phasegate; phasegate.read_outcome(sys.stdin.read()); "
        "print({'openai', 'anthropic', 'langchain_core', 'pydantic'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], input=message().to_json(), text=True) == "set()\n"
