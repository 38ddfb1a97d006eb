"""`phasegate hook`. The events and transcripts are written here, in the form that Claude Code documents."""

import json
from datetime import UTC, datetime

import pytest
from adapters.stand_ins import command, stop_event

from phasegate import Run, TransientError, drive, load_machine
from phasegate.adapters import claude_code
from phasegate.views.advice import Commands

from scenarios import FAILURE, MISSING, PARTIAL, SUCCESS
from support import CLI, cli, single, standard


@pytest.fixture
def start(store):
    return lambda machine=None: Run.start(machine or standard(), goal="Add the export", id="r", store=store)


@pytest.fixture
def decided(store):
    return lambda: [(entry.source, entry.code) for entry in Run.open(store, "r").trail if entry.rule]


def hook(reply, **fields):
    return command("hook", "r", stdin=stop_event(reply, **fields))


def said(text, kind="assistant", **fields):
    text = text if isinstance(text, str) else json.dumps(text)
    return {"type": kind, "message": {"role": kind, "content": [{"type": "text", "text": text}]}} | fields


def transcript(path, *lines):
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))
    return str(path)


def test_it_blocks_with_the_next_prompt_and_prints_nothing_else(start, store):
    start(standard(WORK={"run": "echo noise; echo noise >&2"}))
    ended = cli("hook", "last", stdin=stop_event(SUCCESS, stop_hook_active=False))
    output, step = json.loads(ended.stdout), Run.open(store, "r").step
    assert (ended.returncode, ended.stderr, output.keys()) == (0, "", {"decision", "reason"})
    assert (output["decision"], step.state) == ("block", "TEST")
    assert output["reason"].startswith("Your report for INIT was accepted.")
    assert output["reason"].endswith(step.prompt)


@pytest.mark.parametrize("reply", [SUCCESS, SUCCESS | {"deliverables": ["nowhere"]}, PARTIAL, "Done!"])
def test_an_echo_of_the_block_is_no_report(start, decided, here, reply):
    start(standard(INIT={"verify_deliverables": "nowhere" in str(reply)}))
    hook(hook(reply)["reason"])
    assert decided()[-1][1] is None


@pytest.mark.parametrize(
    ("machine", "reply", "words"),
    [
        (single(), SUCCESS, "is COMPLETED (exit 0)"),
        (single(), MISSING, 'phasegate resume r --note "what you changed"'),
        (single(), FAILURE, FAILURE["reason"]),
        ({"extends": "standard", "states": {"WORK": {"manual": True}}}, SUCCESS, "It waits for a person"),
    ],
)
def test_with_no_step_for_the_agent_it_lets_go_and_says_why(start, decided, machine, reply, words):
    start(load_machine(machine))
    output, before = hook(reply), decided()
    assert list(output) == ["systemMessage"]
    assert words in output["systemMessage"]
    assert (hook(SUCCESS), decided()) == (output, before)


@pytest.mark.parametrize(("reply", "blocks"), [("I am done.", 3), ("", 3), (PARTIAL, 3), (SUCCESS, 2)])
def test_an_agent_that_repeats_itself_is_let_go(start, reply, blocks):
    start(load_machine(single(verify="false")))
    assert [hook(reply).get("decision") for _ in range(6)] == ["block"] * blocks + [None] * (6 - blocks)


def test_a_message_is_not_taken_for_a_run_state_that_was_left_undone(start, decided):
    start(standard(INIT={"run": "true"}))
    assert "You are doing the WORK step" in hook(FAILURE)["reason"]
    assert decided() == [("INIT", "SUCCESS"), ("CONTROLLER", "SUCCESS")]


def test_it_holds_the_lock_while_a_command_runs(start, here):
    start(standard(WORK={"run": ["sh", "-c", '"$@" status r --json > seen', "sh", *CLI]}))
    hook(SUCCESS)
    assert json.loads((here / "seen").read_text())["driver"] == "running"


def test_under_a_driver_it_lets_go_and_reports_nothing(start, decided):
    outputs = []
    drive(start(load_machine(single())), {"WORK": lambda step: outputs.append(hook(FAILURE)) or SUCCESS})
    assert "Nothing was reported" in outputs[0]["systemMessage"]
    assert decided() == [("WORK", "SUCCESS")]


def test_a_short_wait_is_slept_and_a_long_one_is_told(store, clock):
    run = Run.start(standard(retry={"waits": [0, 8, 600]}), id="r", store=store, clock=clock)
    run.fault(TransientError("Busy."))
    event = claude_code.read_event(stop_event("Done!").encode())
    assert claude_code.answer(run, event, Commands("r"))["decision"] == "block"
    assert "tried again in 10m" in claude_code.answer(run, event, Commands("r"))["systemMessage"]
    assert clock.waits == [8]


def test_the_hosts_own_helpers_are_not_the_agent(start, decided):
    start()
    assert (hook(SUCCESS, hook_event_name="SubagentStop", agent_type=""), decided()) == ({}, [])
    assert hook(SUCCESS, hook_event_name="SubagentStop", agent_type="worker")["decision"] == "block"


@pytest.mark.parametrize(
    "pending",
    [
        *({"background_tasks": [{"type": kind}]} for kind in ("subagent", "shell", "monitor", "teammate", "MCP task")),
        {"background_tasks": [], "session_crons": [{"schedule": "5 9 * * *", "recurring": False}]},
    ],
)
def test_a_pause_of_the_host_uses_no_attempt_and_a_report_is_still_taken(start, decided, pending):
    start()
    assert ("not reported yet" in hook("I will wait.", **pending)["systemMessage"], decided()) == (True, [])
    hook(SUCCESS, **pending)
    assert decided()[0] == ("INIT", "SUCCESS")


def test_a_subagents_stop_is_no_pause_though_its_parent_lists_it(start, decided):
    start()
    hook("Done!", hook_event_name="SubagentStop", background_tasks=[{"type": "subagent"}])
    assert decided() == [("INIT", None)]


THINKING = {"type": "assistant", "message": {"content": [{"type": "thinking", "thinking": json.dumps(FAILURE)}]}}
LONG_AGO, TO_COME = (datetime(year, 1, 1, tzinfo=UTC).isoformat().replace("+00:00", "Z") for year in (2001, 2999))


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ([said(FAILURE), said("Go on.", "user"), THINKING, said(SUCCESS), {"type": "system"}], "SUCCESS"),
        ([said("Go.", "user"), said(SUCCESS, timestamp=TO_COME), said("That is all."), '{"cut off'], "SUCCESS"),
        ([said(SUCCESS), said(FAILURE, isSidechain=True), "[]"], "SUCCESS"),
        ([said(SUCCESS), said("Stop hook feedback", "user")], None),
        ([said(SUCCESS, timestamp=LONG_AGO)], None),
        ([said(SUCCESS, "user")], None),
        ([], None),
    ],
)
def test_with_no_last_message_it_reads_this_turns_words_from_the_transcript(start, decided, here, lines, code):
    start()
    hook("", last_assistant_message=None, transcript_path=transcript(here / "t.jsonl", *lines))
    assert decided()[0] == ("INIT", code)


def test_a_subagents_own_transcript_is_the_one_read(start, decided, here):
    start()
    paths = {
        "transcript_path": transcript(here / "main.jsonl", said(FAILURE)),
        "agent_transcript_path": transcript(here / "own.jsonl", said(SUCCESS, isSidechain=True)),
    }
    hook("", hook_event_name="SubagentStop", last_assistant_message=None, **paths)
    assert decided()[0] == ("INIT", "SUCCESS")


def handback(report, call="1", refused=False, **fields):
    use = {"type": "tool_use", "id": call, "name": "SubagentHandback", "input": {"message": json.dumps(report)}}
    result = {"type": "tool_result", "tool_use_id": call, "is_error": refused}
    return [
        {"type": "assistant", "isSidechain": True, "message": {"content": [use]}} | fields,
        {"type": "user", "isSidechain": True, "message": {"content": [result]}} | fields,
    ]


@pytest.mark.parametrize("closing", ["Handed back.", None])
@pytest.mark.parametrize(
    ("lines", "code"),
    [
        ([said("Go.", "user"), *handback(SUCCESS), said("Handed back.")], "SUCCESS"),
        ([*handback(SUCCESS), *handback(PARTIAL, "2")], "PARTIAL"),
        ([*handback(PARTIAL), *handback(SUCCESS, "2", refused=True)], "PARTIAL"),
        ([*handback(SUCCESS), said("Stop hook feedback", "user"), said("Handed back.")], None),
        (handback(SUCCESS, timestamp=LONG_AGO), None),
    ],
)
def test_a_subagents_report_is_what_it_handed_back_in_this_turn(start, decided, here, lines, code, closing):
    start()
    path = transcript(here / "own.jsonl", *lines)
    hook("", hook_event_name="SubagentStop", last_assistant_message=closing, agent_transcript_path=path)
    assert decided()[0] == ("INIT", code)


@pytest.mark.parametrize(
    ("run", "stdin", "words"),
    [
        ("r", "not json", "not a hook's JSON object"),
        ("r", stop_event(SUCCESS, hook_event_name="PreToolUse"), "called for PreToolUse"),
        ("r", stop_event("", last_assistant_message=None, transcript_path="gone"), "no `transcript_path`"),
        ("r", stop_event("", last_assistant_message=None, transcript_path="~nouser/x"), "home folder: ~nouser/x"),
        ("other", stop_event(SUCCESS), "There is no run 'other'"),
    ],
)
def test_an_error_exits_1_which_blocks_nothing(start, decided, run, stdin, words):
    start()
    ended = cli("hook", run, stdin=stdin)
    assert (ended.returncode, ended.stdout, decided()) == (1, "", [])
    assert words in ended.stderr


@pytest.mark.parametrize("goal", ["Add a column. " * 1_000, "\N{ROCKET}" * 5_000], ids=["letters", "emoji"])
def test_a_long_block_that_the_host_cuts_still_has_the_reply_format(store, decided, goal):
    Run.start(standard(), goal=goal, id="r", store=store)
    reason, prompt = hook(SUCCESS)["reason"], Run.open(store, "r").step.prompt
    assert reason.endswith(prompt)
    assert f"`phasegate next r --store {store.path}`" in reason.partition("\n")[0]
    assert prompt[prompt.index("## How to reply") :] in reason[:5_000]
    hook(reason)
    assert decided()[-1][1] is None
