"""No reported error vanishes, whichever way the reply is read."""

import json

import pytest

from phasegate import Run, drive, load_machine, read_outcome
from phasegate.testing import FakeClock

from support import error, play, sample, single, standard

P1 = error("data-loss", "P1", status="failed")
OTHER = error("other", "P3", status="failed")
SUCCESS, FAILURE, REPORTED = sample("SUCCESS"), sample("FAILURE"), sample("PARTIAL", errors=[P1])


def lines(*items):
    return "\n".join(item if isinstance(item, str) else json.dumps(item) for item in items)


def labels(report):
    return "\n".join(f"{key.replace('_', ' ').capitalize()}: {value}" for key, value in report.items())


def said(*items):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": lines(*items)}]}}


def result(subtype="success", **fields):
    return {"type": "result", "subtype": subtype, **fields}


def item(kind, *items):
    return {"type": "item.completed", "item": {"type": kind, "text": lines(*items)}}


REPLIES = {
    "an error report with errors of its own": OTHER | {"errors": [P1]},
    "an error report among an outcome's keys": FAILURE | P1,
    "the first of two error reports": lines(P1, OTHER),
    "the first of two in labels": lines(labels(P1), "", labels(OTHER)),
    "a list of error reports": [P1, OTHER],
    "a list of outcomes": [REPORTED, SUCCESS],
    "beside a SUCCESS": lines(P1, SUCCESS),
    "beside a FAILURE": lines(P1, FAILURE),
    "in labels beside a FAILURE": lines(labels(P1), "", FAILURE),
    "in a fence beside a SUCCESS": lines("```json", P1, "```", SUCCESS),
    "in an object of its own": lines(SUCCESS, {"errors": [P1]}),
    "in a displaced report": lines(SUCCESS | {"errors": [P1]}, "Or rather:", SUCCESS),
    "before a cut-off report": lines(P1, json.dumps(SUCCESS)[:-9]),
    "after more lesser errors than fit": SUCCESS
    | {"errors": [*(error(f"e{n}", "P3", message="x" * 9_000) for n in range(120)), P1 | {"message": "x" * 9_999}]},
    "Claude Code's turn limit": lines(said(REPORTED), result("error_max_turns")),
    "Claude Code's error": lines(said(REPORTED), result(is_error=True, api_error_status=500)),
    "Claude Code's schema retries": result("error_max_structured_output_retries", result=lines(REPORTED)),
    "Claude Code's interruption": result(terminal_reason="aborted_tools", structured_output=REPORTED),
    "Claude Code's text beside its data": result(result=lines(P1), structured_output=FAILURE),
    "Claude Code's earlier message": lines(said(REPORTED), said(SUCCESS), result(result=lines(SUCCESS))),
    "a stream that breaks off": lines({"type": "system", "subtype": "init"}, said(REPORTED)),
    "a line among the events": lines(result(result=lines(FAILURE)), P1),
    "Codex's failed turn": lines(item("agent_message", REPORTED), {"type": "turn.failed"}),
    "Codex's message before a tool call": lines(
        item("agent_message", P1), item("command_execution"), item("agent_message", SUCCESS), {"type": "turn.completed"}
    ),
    "Gemini CLI's error": {"response": lines(REPORTED), "error": {"type": "Error", "message": "Broke."}},
}


def started():
    return Run.start(load_machine(single()), clock=FakeClock())


def ledger(run):
    return {entry.error_code: (entry.severity, entry.occurrences) for entry in run.open_errors}


@pytest.mark.parametrize("name", REPLIES)
def test_a_p1_anywhere_in_a_reply_is_entered_once_and_stops_the_run(name):
    run = started()
    if not run.report(REPLIES[name]).accepted:
        run.report(SUCCESS)
    assert ledger(run).get("data-loss") == ("P1", 1)
    assert run.state in ("ESCALATED", "FAILED")


@pytest.mark.parametrize("form", [dict, json.dumps, labels, lambda report: result(result=lines(report))])
@pytest.mark.parametrize("code", ["timeout", "rate-limit", "network-error"])
@pytest.mark.parametrize(("status", "stop"), [("failed", "ESCALATED"), ("blocked", "HALTED")])
def test_a_p1_is_not_retried_whatever_its_code(form, code, status, stop):
    run = Run.start(standard())
    play(run, "SUCCESS", "SUCCESS", form(error(code, "P1", status=status)))
    assert (run.state, ledger(run)) == (stop, {code: ("P1", 1)})


def test_a_lesser_transient_error_is_retried_and_kept():
    run = started()
    assert play(run, error("timeout", "P3", status="failed")).rule == "retry"
    play(run, "SUCCESS")
    assert (run.state, ledger(run)) == ("COMPLETED", {"timeout": ("P3", 1)})


def test_a_displaced_error_with_no_severity_is_listed():
    run = started()
    run.report(lines(error("first", None, status="failed"), error("last", None, status="failed")))
    assert ledger(run) == {"first": ("P3", 1)}


@pytest.mark.parametrize("reply", [{"code": "SUCCESS", "errors": [P1]}, REPLIES["Codex's failed turn"]])
def test_errors_survive_a_handler_that_lets_read_outcome_raise(reply):
    replies = iter([reply, SUCCESS])
    run = drive(started(), {"WORK": lambda step: read_outcome(next(replies))})
    assert (run.state, ledger(run)) == ("ESCALATED", {"data-loss": ("P1", 1)})


@pytest.mark.parametrize(
    "reply",
    [
        lines("<thinking>", P1, "</thinking>", SUCCESS),
        lines(f"> {json.dumps(P1)}", "", SUCCESS),
        lines("```json", P1, "```", SUCCESS | {"resolves": ["data-loss"]}),
        lines(SUCCESS | {"data": {"errors": [P1]}}),
        lines(item("command_execution", P1), item("agent_message", SUCCESS), {"type": "turn.completed"}),
    ],
)
def test_an_error_that_is_only_quoted_is_not_reported(reply):
    run = started()
    run.report(reply)
    assert (run.state, ledger(run)) == ("COMPLETED", {})


@pytest.mark.parametrize("order", [1, -1])
def test_two_errors_with_one_code_and_message_are_each_read_once(order):
    sent = [OTHER | {"files": ["a.py"]}, OTHER | {"severity": "P1", "files": ["b.py"]}][::order]
    read = read_outcome(json.dumps(FAILURE | {"errors": sent}))
    assert [list(report.files) for report in read.errors] == [report["files"] for report in sent]
