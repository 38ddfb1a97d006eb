"""The MCP server, through the official client: in this process where that shows as much, and over stdio."""

import asyncio
import json
import signal
import subprocess

import jsonschema
import pytest
from adapters.stand_ins import command, machine_file, mcp_over_stdio
from mcp import Client

from phasegate import Run, load_machine
from phasegate.adapters import mcp as adapter

from scenarios import FAILURE, MISSING, NO_EVIDENCE, SUCCESS
from support import CLI, SAMPLES, cli, eventually, is_alive, pid_in, single, standard

SLOW = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def call(store):
    """Call a tool of a new server for the machine. A server keeps nothing but the store."""

    def call(machine, tool, /, **arguments):
        async def once():
            async with Client(adapter.build_server(machine, store)) as client:
                return await client.call_tool(tool, arguments)

        return asyncio.run(once())

    return call


def refusal(result):
    assert result.is_error
    report = result.structured_content
    assert result.content[0].text == f"{report['message']} {report['recovery']}"
    return result.content[0].text


def test_there_are_four_tools_and_none_takes_a_machine_or_a_persons_name(store):
    async def listed():
        async with Client(adapter.build_server(standard(), store)) as client:
            return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    schemas = asyncio.run(listed())
    assert {name: (list(schema["properties"]), schema["required"]) for name, schema in schemas.items()} == {
        "start_run": (["goal", "tasks"], ["goal"]),
        "next_step": (["run"], ["run"]),
        "report_outcome": (["run", "result", "step"], ["run", "result"]),
        "run_status": (["run"], ["run"]),
    }
    valid = jsonschema.Draft202012Validator(schemas["report_outcome"]).is_valid
    assert all(
        valid({"run": "r", "result": r}) for r in [*SAMPLES.values(), FAILURE | {"return_to": "TEST", "data": {}}]
    )
    assert not valid({"run": "r", "result": {"code": "SUCCESS"}})


def test_results_are_the_clis_objects(call):
    result = call(standard(), "start_run", goal="Add the export", tasks=["rows"])
    run = result.structured_content["id"]
    assert result.structured_content == json.loads(result.content[1].text) == command("next", run)
    assert call(standard(), "next_step", run=run).structured_content == command("next", run)
    reported = call(standard(), "report_outcome", run=run, result=SUCCESS).structured_content
    assert (reported.pop("decision")["target"], reported) == ("WORK", command("next", run))
    assert "rows" in reported["step"]["prompt"]
    status = call(standard(), "run_status", run=run).structured_content
    assert status.keys() == command("status", run).keys()
    assert status["tasks"] == [{"text": "rows", "status": "active", "id": "1", "needs": []}]


@pytest.mark.parametrize(
    "result", [{"result": SUCCESS}, json.dumps(SUCCESS), SUCCESS | {"tasks": None, "errors": None}]
)
def test_a_result_may_be_wrapped_or_text(call, store, result):
    run = Run.start(standard(), store=store)
    assert call(standard(), "report_outcome", run=run.id, result=result).structured_content["state"] == "WORK"


def test_a_rejection_names_the_problem_and_tells_the_wait(call, store):
    machine = standard(retry={"waits": [600]})
    result = call(machine, "report_outcome", run=Run.start(machine, store=store).id, result=NO_EVIDENCE)
    assert (result.is_error, result.structured_content["step"]["attempt"]) == (True, 2)
    assert result.structured_content["step"]["wait"] > 500
    assert "deliverable" in result.content[0].text
    assert "Wait " in result.content[0].text


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("resume", {"run": "r"}, "There is no tool 'resume'"),
        ("start_run", {}, "`goal` is needed"),
        ("start_run", {"goal": "g", "machine": "task"}, "`machine` is not taken here"),
        ("start_run", {"goal": 3, "tasks": "rows"}, "`tasks` must be a list"),
        ("start_run", {"goal": "g", "tasks": [" "]}, "Task 1 must not be blank"),
        ("report_outcome", {"run": "r", "result": SUCCESS, "by": "Ada"}, "`by` is not taken here"),
        ("report_outcome", {"run": "r"}, "`result` is needed"),
        ("report_outcome", {"run": "r", "result": SUCCESS, "step": "r:9"}, "is in INIT, at step r:1"),
        ("next_step", {"run": "last"}, "(under way: r)"),
    ],
)
def test_a_bad_call_is_refused_with_the_remedy_and_moves_nothing(call, store, tool, arguments, words):
    Run.start(standard(), id="r", store=store)
    assert words in refusal(call(standard(), tool, **arguments))
    assert (len(store.runs()), len(Run.open(store, "r").trail)) == (1, 1)


@pytest.mark.parametrize("tool", ["next_step", "report_outcome", "run_status"])
def test_another_machines_run_is_out_of_reach_even_under_the_same_name(call, store, here, tool):
    Run.start(standard(name="same", INIT={"run": "touch ran"}), id="theirs", store=store)
    extra = {"result": SUCCESS} if tool == "report_outcome" else {}
    said = refusal(call(standard(name="same"), tool, run="theirs", **extra))
    assert said == "This server has no run 'theirs'. Give the id that start_run returned, or call start_run."
    assert not (here / "ran").exists()


def test_a_run_that_a_person_gave_a_mended_machine_is_still_served(call, store):
    run = Run.start(standard(), store=store)
    run.report(MISSING)
    run.resume("Mended.", machine=standard(limits={"steps": 9}))
    assert call(standard(), "next_step", run=run.id).structured_content["state"] == "INIT"


@pytest.mark.parametrize(
    ("state", "words"),
    [({"manual": True}, "a person must report"), ({"run": "false"}, "Call next_step to have it run")],
)
def test_the_agent_cannot_report_a_manual_or_run_state(call, store, state, words):
    machine = load_machine(single(**state))
    Run.start(machine, id="r", store=store)
    said = refusal(call(machine, "report_outcome", run="r", result=SUCCESS | {"by": "Ada"}))
    assert words in said
    assert "--by" not in said
    assert len(Run.open(store, "r").trail) == 1


def test_a_stop_stays_until_a_person_resumes(call, store):
    Run.start(standard(), id="r", store=store).report(MISSING)
    assert "Only a person can resume" in refusal(call(standard(), "report_outcome", run="r", result=SUCCESS))
    assert call(standard(), "next_step", run="r").structured_content["exit_code"] == 6


def test_the_server_runs_run_states_and_no_agent_command(call, here):
    machine = standard(INIT={"run": "true"}, WORK={"agent": "touch ran"}, TEST={"run": "echo broken; false"})
    started = call(machine, "start_run", goal="Add the export").structured_content
    assert started["state"] == "WORK"
    step = call(machine, "report_outcome", run=started["id"], result=SUCCESS).structured_content["step"]
    assert (step["state"], step["feedback"]["blocking_issues"]) == ("WORK", ["broken"])
    assert not (here / "ran").exists()


def test_text_that_is_not_valid_unicode_does_not_break_the_connection(store, here):
    Run.start(standard(), goal="half \ud83d", id="r", store=store)

    async def play():
        async with mcp_over_stdio(here, json.loads(standard().text), mode="legacy") as client:
            return await client.call_tool("run_status", {"run": "r"})

    assert asyncio.run(play()).structured_content["goal"] == "half ?"


def test_while_a_command_runs_the_run_is_locked_and_progress_is_told(store, here, monkeypatch):
    monkeypatch.setattr(adapter, "_HEARTBEAT", 0.02)
    machine = standard(INIT={"run": SLOW})
    Run.start(machine, id="r", store=store)

    async def play():
        told = asyncio.Event()

        async def progress(*_):
            told.set()

        async with Client(adapter.build_server(machine, store)) as client:
            slow = asyncio.create_task(client.call_tool("next_step", {"run": "r"}, progress_callback=progress))
            await asyncio.to_thread(pid_in, here / "pid")
            await asyncio.wait_for(told.wait(), 60)
            assert "Wait, and then call next_step" in refusal(await client.call_tool("next_step", {"run": "r"}))
            assert (await client.call_tool("run_status", {"run": "r"})).structured_content["driver"] == "running"
            assert cli("resume", "r").returncode == 7
            (here / "go").touch()
            return await slow

    assert asyncio.run(play()).structured_content["state"] == "WORK"


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGINT])
def test_standard_output_is_only_protocol_and_a_client_that_goes_leaves_no_command(call, store, here, ending):
    machine = {"extends": "standard", "states": {"INIT": {"run": f"echo noise; echo noise >&2; {SLOW}"}}}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "start_run", "arguments": {"goal": "g"}}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*CLI, "mcp", machine_file(here, machine)], **pipes) as server:
        server.stdin.write("".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages))
        server.stdin.flush()
        pid = pid_in(here / "pid")
        server.send_signal(ending) if ending else server.stdin.close()
        eventually(lambda: server.poll() is not None, 20)
        assert {json.loads(line)["jsonrpc"] for line in server.stdout} == {"2.0"}
    outlived = is_alive(pid)
    (here / "go").touch()
    assert not outlived
    assert (
        call(load_machine("phasegate.yaml"), "next_step", run=store.runs()[0].id).structured_content["state"] == "WORK"
    )


def test_a_machine_that_is_not_found_is_told_on_standard_error(here):
    ended = cli("mcp", "nowhere.yaml")
    assert (ended.returncode, ended.stdout) == (4, "")
    assert "nowhere.yaml" in ended.stderr
