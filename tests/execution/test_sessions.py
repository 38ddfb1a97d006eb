"""Sessions. The agent is a shell stand-in that prints Codex's events, or what a real program was recorded printing."""

import json

import pytest
from programs.recordings import RECORDED, playing

from phasegate import Run, TransientError, drive, load_machine
from phasegate.runtime.replay import replay

from support import cli, sample, single, standard

# Call N prints the file N, and notes the session that it was offered.
AGENT = 'echo "$PHASEGATE_SESSION" >> offered; . "./$(wc -l < offered | tr -d " ")"'


def turn(reply, session="s1", tokens=10):
    """Codex's events. Its count of tokens runs on through a session."""
    text = json.dumps(sample(reply)) if reply.isupper() else reply
    return [
        {"type": "thread.started", "thread_id": session},
        {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
        {"type": "turn.completed", "usage": {"input_tokens": tokens, "output_tokens": 1}},
    ]


def failed(message, session="s1"):
    return [{"type": "thread.started", "thread_id": session}, {"type": "turn.failed", "error": {"message": message}}]


def printing(events):
    return playing({"stdout": "\n".join(map(json.dumps, events)), "stderr": "", "status": 0})


@pytest.fixture
def calls(here, store, clock):
    """Drive a run through these calls of the agent. Gives the run, and the session that each call was offered."""

    def play(*scripts, **keys):
        for number, script in enumerate(scripts, 1):
            (here / str(number)).write_text(script if isinstance(script, str) else printing(script))
        run = drive(Run.start(load_machine(single(agent=AGENT, **keys)), store=store, clock=clock))
        assert replay(store, run.id).finding is None
        return run, (here / "offered").read_text().splitlines()

    return play


@pytest.mark.parametrize(
    ("reply", "session"), [("All done.", "s1"), ("PARTIAL", "s1"), ("TIMEOUT", "s1"), ("FAILURE", None)]
)
def test_a_session_is_offered_only_while_its_work_is_unfinished(store, reply, session):
    run = Run.start(standard(WORK={"on": {"FAILURE": "WORK"}}), store=store)
    run.report(turn("SUCCESS", "of-init"))
    assert (run.state, run.step.session) == ("WORK", None)
    run.report(turn(reply))
    assert (run.state, Run.open(store, run.id).step.session) == ("WORK", session)
    assert json.loads(cli("next", run.id, "--json").stdout)["step"]["session"] == session


def test_a_session_stays_with_its_state_and_its_task():
    run = Run.start(standard(TEST={"on": {"PARTIAL": "WORK"}}), tasks=["a", "b"])
    offered = []
    for reply in ("SUCCESS", "SUCCESS", "PARTIAL", "SUCCESS", "TIMEOUT", "TIMEOUT"):
        run.report(turn(reply, f"of-{run.state}"))
        offered.append(run.step and run.step.session)
    assert offered == [None, None, None, "of-TEST", "of-TEST", None]
    run.resume("Leave it.", skip=True)
    run.report(turn("SUCCESS"))
    assert (run.state, run.step.session) == ("TEST", None)


def test_a_mended_machine_starts_a_new_session():
    run = Run.start(load_machine(single() | {"limits": {"timeouts": 1}}))
    for machine, session in ((None, "s1"), (load_machine(single(agent="other")), None)):
        run.report(turn("TIMEOUT"))
        run.resume("Go on.", machine=machine)
        assert run.step.session == session


def test_running_totals_are_counted_once(calls):
    run, offered = calls(turn("Done.", tokens=10), turn("PARTIAL", tokens=25), turn("SUCCESS", tokens=45))
    assert offered == ["", "s1", "s1"]
    assert [entry.usage.input_tokens for entry in run.trail if entry.usage] == [10, 15, 20]
    assert run.metrics.input_tokens == 45


def test_a_command_that_ignores_the_session_pays_for_each_new_one(calls):
    run, offered = calls(turn("Done.", "s1", 10), turn("Done.", "s2", 25), turn("SUCCESS", "s3", 45))
    assert (offered, run.metrics.input_tokens) == (["", "s1", "s2"], 80)


def test_a_limit_keeps_a_session_that_was_being_continued_and_begins_none(calls):
    limit = failed("exceeded retry limit, last status: 429")
    _, offered = calls(limit, turn("PARTIAL"), limit, failed("Codex ran out of room in the model's"), turn("SUCCESS"))
    assert offered == ["", "", "s1", "s1", ""]


@pytest.mark.parametrize("program", RECORDED)
@pytest.mark.parametrize("keys", [{}, {"exit_codes": {41: "MISSING"}}], ids=["plain", "exit_codes"])
def test_a_session_that_is_gone_costs_one_attempt(calls, program, keys):
    run, offered = calls(turn("Done."), playing(RECORDED[program]["session gone"]), turn("SUCCESS", "s2"), **keys)
    assert (run.state, offered) == ("COMPLETED", ["", "s1", ""])
    assert "s1 could not be continued" in [entry.fault for entry in run.trail if entry.fault][-1].message


def test_with_no_session_a_reask_says_to_look_at_the_work():
    run = Run.start(standard())
    run.report(turn("All done."))
    assert "Do not redo the work" in run.step.prompt
    run.fault(TransientError("Busy."))
    assert "Do not redo the work" not in run.step.prompt
    assert "Look at the work as it stands" in run.step.prompt


def test_a_stop_after_rejected_replies_quotes_the_agent_and_names_what_it_was_denied(here, store, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "s3cr3t-s3cr3t")
    denial = {"tool_name": "Bash", "tool_input": {"command": "deploy s3cr3t-s3cr3t"}}
    result = {"type": "result", "subtype": "success", "result": "May I run deploy?", "permission_denials": [denial]}
    run = drive(Run.start(load_machine(single(agent=printing([result]))), store=store))
    assert "The agent last said: May I run deploy?" in run.error.message
    assert "Bash(deploy ***)" in run.error.message
    assert {entry.denied for entry in run.trail if entry.fault} == {("Bash(deploy ***)",)}
    assert "Denied: Bash(deploy ***)" in cli("log", run.id).stdout


def test_codex_outside_a_repository_halts_at_once(calls):
    run, offered = calls(playing(RECORDED["codex"]["no repository"]))
    assert (run.error.error_code, len(offered), "git init" in run.error.message) == ("permanent-fault", 1, True)


def test_a_timeout_has_the_agents_words_and_none_of_its_events(calls):
    scene = RECORDED["gemini"]["work"]
    cut = scene | {"stdout": "".join(scene["stdout"].splitlines(True)[:4]), "status": 124}
    run, _ = calls(playing(cut), turn("SUCCESS"))
    said = next(entry.outcome.last_operation for entry in run.trail if entry.code == "TIMEOUT")
    assert (said.endswith("The agent last said: I will add the file."), '"type"' in said) == (True, False)
