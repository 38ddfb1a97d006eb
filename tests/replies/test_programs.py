"""Each agent program's bad days. Codex, Gemini CLI and opencode are read from recordings of the real programs.

The events written out here are stand-ins. Those of Claude Code follow its SDK's types.
"""

import io
import json
import time

import pytest
from programs.recordings import RECORDED
from replies.samples import ERROR, FAILURE, SUCCESS, lines, make_step, reading

from phasegate.contract.events import Usage
from phasegate.replies.programs.envelope import Exit
from phasegate.replies.reader import read_output, read_reply

GOOD, BAD = json.dumps(SUCCESS), json.dumps(FAILURE)
HOUR = 3600
NOTIFIED = {"origin": {"kind": "task-notification"}}


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    """Set the local time zone, which is that of the recordings unless a test changes it."""

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    set_zone("UTC")
    yield set_zone
    monkeypatch.undo()
    time.tzset()


def replayed(program, name, later=0, step=None):
    scene = RECORDED[program][name]
    return read_output(io.BytesIO(scene["stdout"].encode()), step, Exit(scene["status"], at=scene["at"] + later))


def result(text="", session="a", **more):
    return {"type": "result", "subtype": "success", "is_error": False, "session_id": session, "result": text} | more


def assistant(text, message="m", **usage):
    content = [{"type": "text", "text": text}] if text else [{"type": "tool_use", "name": "Bash"}]
    return {"type": "assistant", "session_id": "a", "message": {"id": message, "content": content, "usage": usage}}


def gemini(*chunks):
    said = ({"type": "message", "role": "assistant", "content": chunk, "delta": True} for chunk in chunks)
    events = [event if event["content"] else {"type": "tool_use"} for event in said]
    return [{"type": "init", "session_id": "s"}, *events, {"type": "result", "status": "success"}]


def opencode(kind, **part):
    return {"type": kind, "sessionID": "s", "part": {"id": "p"} | part}


def opencode_error(name, **data):
    return {"type": "error", "sessionID": "s", "error": {"name": name, "data": data}}


@pytest.mark.parametrize(
    ("program", "scene", "reads", "wait"),
    [
        *((program, "bad key", "permanent", 0) for program in RECORDED),
        *((program, "usage limit", "transient", 3 * HOUR) for program in RECORDED),
        ("codex", "usage limit of days", "transient", 72 * HOUR),
        ("codex", "usage limit with no time", "transient", HOUR),
        ("codex", "rate limit", "transient", 60),
        ("codex", "no credit", "permanent", 0),
        ("codex", "no key", "permanent", 0),
        ("codex", "bad request", "permanent", 0),
        ("codex", "server error", "transient", 0),
        ("gemini", "signed out", "permanent", 0),
        ("gemini", "usage limit with no time", "transient", HOUR),
    ],
)
def test_a_recorded_error_halts_or_waits_as_long_as_it_says(program, scene, reads, wait):
    read = replayed(program, scene)
    # Codex leaves out the seconds, so its wait may be up to a minute longer, and never shorter.
    over = read.content.asked_wait(RECORDED[program][scene]["at"]) - wait
    assert (reading(read), 0 <= over <= (60 if program == "codex" and wait > HOUR else 0)) == (reads, True)


@pytest.mark.parametrize(("program", "cost"), [("codex", None), ("gemini", None), ("opencode", 0.008)])
def test_recorded_work_gives_its_report_its_session_and_all_its_tokens(program, cost):
    read = replayed(program, "work")
    assert (reading(read), read.usage) == ("SUCCESS", Usage(cost, 2000, 160))
    assert f'"{read.session}"' in RECORDED[program]["work"]["stdout"].partition("\n")[0]


def test_codex_names_its_reset_in_local_time(zone):
    in_utc = replayed("codex", "usage limit of days").content.retry_at
    zone("EAST-2")
    assert replayed("codex", "usage limit of days").content.retry_at == in_utc - 2 * HOUR


@pytest.mark.parametrize(
    ("named", "wait"), [("12:05 PM", 125 * 60 + 60), ("12:05 AM", HOUR), ("Feb 31st, 2027 1:00 PM", HOUR)]
)
def test_a_reset_time_that_is_past_or_impossible_asks_for_an_hour(named, wait):
    failed = {"type": "turn.failed", "error": {"message": f"You've hit your usage limit. Try again at {named}."}}
    ten = 20_000 * 24 * HOUR + 10 * HOUR
    assert read_output(io.BytesIO(lines(failed).encode()), None, Exit(1, at=ten)).content.asked_wait(ten) == wait


def test_an_agents_own_words_are_never_taken_for_its_programs_error():
    words = "You've hit your usage limit. unexpected status 401. You have exhausted your daily quota."
    codex = [{"type": "item.completed", "item": {"type": "agent_message", "text": words}}, {"type": "turn.completed"}]
    for events in (codex, gemini(words), [opencode("text", text=words), opencode("step_finish")], [result(words)]):
        assert reading(read_output(io.BytesIO(lines(*events).encode()), None, Exit(145))) == "rejected"


def test_a_session_that_is_too_long_or_gone_is_not_offered_again():
    reads = [
        replayed("codex", "too long"),
        replayed("gemini", "too long"),
        read_reply(opencode_error("ContextOverflowError", message="Too long.")),
        read_reply(
            result("Prompt is too long", is_error=True, api_error_status=400, terminal_reason="prompt_too_long")
        ),
        read_reply(result(subtype="error_during_execution", errors=["No conversation found with session ID: a"])),
    ]
    assert {(reading(read), read.session) for read in reads} == {("transient", None)}


@pytest.mark.parametrize("session", ["--yolo", "a b", "$(id)", "a\n", "x" * 201, 7])
def test_an_id_that_is_not_one_plain_word_is_no_session(session):
    assert read_reply(result(GOOD, session)).session is None


STREAMS = {
    "Gemini: commentary": ("SUCCESS", *gemini(BAD, "", GOOD)),
    "Gemini: work after a claim": ("rejected", *gemini(GOOD, "", "Hm.")),
    "Gemini: begun again in other words": (
        "FAILURE",
        *gemini("Done. ```json\n", GOOD[:40], "Sorry.\n", BAD[:1], BAD[1:]),
    ),
    "Gemini: begun again twice": ("SUCCESS", *gemini(GOOD[:22], GOOD[:50], GOOD[:9], GOOD[9:])),
    "Gemini: labels begun again": (
        "SUCCESS",
        *gemini("Code: SUC", "Code: SUCCESS\nSummary: s\nDeliverables: a\nValidation: b\nObservations: none"),
    ),
    "Gemini: two whole reports": ("rejected", *gemini(BAD, GOOD)),
    "Gemini: a whole report and a cut one": ("rejected", *gemini(GOOD, BAD[:40])),
    "opencode: no last step": ("transient", opencode("text", text=GOOD), opencode("step_finish", reason="tool-calls")),
    "opencode: a tool's output": ("rejected", opencode("tool_use", state={"output": GOOD}), opencode("step_finish")),
    "opencode: an error after a report": (
        "transient",
        *(opencode("text", text=GOOD), opencode_error("UnknownError"), opencode("step_finish")),
    ),
    "opencode: signed out": ("permanent", opencode_error("ProviderAuthError")),
    "opencode: a 404 that it would retry": ("transient", opencode_error("APIError", statusCode=404, isRetryable=True)),
    "Claude: the report comes with a notification": ("SUCCESS", result("I will wait."), result(GOOD, **NOTIFIED)),
    "Claude: a notification fails": ("SUCCESS", result(GOOD), result(is_error=True, **NOTIFIED)),
    "Claude: a notification has another code": ("rejected", result(GOOD), result(BAD, **NOTIFIED)),
    "Claude: a notification takes it back": ("rejected", result(GOOD), result("Status: failed", **NOTIFIED)),
    "Claude: a later prompt gets no report": ("rejected", result(GOOD), result("Hm.")),
    "Claude: an account on hold": ("permanent", assistant("x") | {"error": "account_on_hold"}, result(is_error=True)),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_reads_as_its_case_says(name):
    reads, *events = STREAMS[name]
    assert reading(read_reply(lines(*events))) == reads


def test_gemini_begins_a_cut_reply_again():
    assert replayed("gemini", "cut stream").content.to_dict() == SUCCESS


def test_an_error_in_a_report_that_does_not_stand_is_kept():
    events = [result(json.dumps(SUCCESS | {"errors": [ERROR]})), result(GOOD, **NOTIFIED)]
    assert [error.error_code for error in read_reply(events).content.errors] == [ERROR["error_code"]]


@pytest.mark.parametrize(
    "events",
    [
        [{"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"}}, result(is_error=True)],
        [opencode_error("APIError", statusCode=429, message="The usage limit has been reached")],
    ],
)
def test_a_usage_limit_that_names_no_time_asks_for_an_hour(events):
    assert read_reply(events).content.retry_after == HOUR


@pytest.mark.parametrize(("second", "cost"), [("a", 3), ("b", 4)])
def test_the_costs_of_separate_sessions_add_up(second, cost):
    assert read_reply([result(total_cost_usd=1), result(GOOD, second, total_cost_usd=3)]).usage.cost == cost


def test_a_stream_that_is_cut_off_counts_each_message_once_and_keeps_the_last_words():
    events = [assistant("Testing.", input_tokens=9), assistant("", input_tokens=9, output_tokens=2)]
    read = read_reply([*events, assistant("", "next", cache_read_input_tokens=20, output_tokens=1)])
    assert (read.usage, read.session, read.last_words) == (Usage(None, 29, 3), "a", "Testing.")


@pytest.mark.parametrize(
    ("version", "session", "stated", "cost"),
    [("2.1.300", "a", 0.5, 0.2), ("2.1.300", "other", 0.5, 0.5), ("2.1.300", "a", 0.1, 0.1), ("2.1.99", "a", 0.5, 0.5)],
)
def test_a_resumed_claude_session_does_not_pay_again_for_its_earlier_calls(version, session, stated, cost):
    step = make_step(session="a", session_usage=Usage(0.3, 5, 5))
    init = {"type": "system", "subtype": "init", "claude_code_version": version}
    events = [init, result(GOOD, session, total_cost_usd=stated, usage={"input_tokens": 9})]
    assert read_reply(events, step).usage == Usage(cost, 9)


def test_denied_tool_calls_are_named_once():
    denials = [{"tool_name": "Bash", "tool_input": {"command": "pytest -q"}}] * 2 + [{"tool_name": "WebSearch"}]
    assert read_reply(result(GOOD, permission_denials=denials)).denied == ("Bash(pytest -q)", "WebSearch")
