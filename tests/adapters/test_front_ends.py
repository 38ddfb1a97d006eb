"""Every front end comes to the same decisions. Each function plays a scenario and gives the trail and exit code."""

import asyncio
import json

import pytest
from adapters.stand_ins import OpenAI, Pydantic, command, machine_file, mcp_over_stdio, stop_event
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from phasegate import Run, adrive, drive, load_machine
from phasegate.adapters.langgraph import build_graph, read_trail

from scenarios import GOAL, SCENARIOS, TREE_SCENARIOS

THREAD = {"configurable": {"thread_id": "1"}}


def started(scenario, store=None):
    return Run.start(load_machine(scenario.machine), goal=GOAL, tasks=scenario.tasks, store=store)


def everywhere(scenario, handler):
    paths = load_machine(scenario.machine).paths()
    return {path: handler for path, state in paths.items() if state.kind == "agent"}


def scripted(scenario, *, waits=False):
    replies = iter(scenario.sent)
    return everywhere(scenario, lambda step: asyncio.sleep(0, next(replies)) if waits else next(replies))


def driven(scenario, go):
    run = go(started(scenario))
    if scenario.note:
        run.resume(scenario.note)
        go(run)
    return run.trail, run.exit_code


def ending(store, run_id):
    run = Run.open(store, run_id)
    return run.trail, run.exit_code


def by_report(scenario, store, here):
    run = started(scenario)
    for reply in scenario.sent:
        if not run.step:
            run.resume(scenario.note)
        run.report(reply)
    return run.trail, run.exit_code


def by_drive(scenario, store, here):
    handlers = scripted(scenario)
    return driven(scenario, lambda run: drive(run, handlers))


def by_adrive(scenario, store, here):
    handlers = scripted(scenario, waits=True)
    return driven(scenario, lambda run: asyncio.run(adrive(run, handlers)))


def by_pydantic_ai(scenario, store, here, framework=Pydantic):
    handlers = everywhere(scenario, framework.as_handler(framework(scenario.replies).agent))
    return driven(scenario, lambda run: drive(run, handlers))


def by_openai_agents(scenario, store, here):
    return by_pydantic_ai(scenario, store, here, OpenAI)


def by_langgraph(scenario, store, here, waits=False):
    graph = build_graph(load_machine(scenario.machine), scripted(scenario, waits=waits)).compile(InMemorySaver())
    invoke = (lambda *arguments: asyncio.run(graph.ainvoke(*arguments))) if waits else graph.invoke
    state = invoke({"goal": GOAL, "tasks": scenario.tasks}, THREAD)
    if scenario.note:
        state = invoke(Command(resume={"note": scenario.note}), THREAD)
    return read_trail(graph.get_state_history(THREAD)), state["exit_code"]


def by_async_langgraph(scenario, store, here):
    return by_langgraph(scenario, store, here, waits=True)


def by_cli(scenario, store, here):
    tasks = [f"--task={task}" for task in scenario.tasks]
    standing = command("start", machine_file(here, scenario.machine), "--goal", GOAL, *tasks)
    for reply in scenario.sent:
        if not standing["step"]:
            command("resume", "last", "--note", scenario.note)
        standing = command("report", "last", stdin=json.dumps(reply))
    return ending(store, standing["id"])[0], standing["exit_code"]


def by_hook(scenario, store, here):
    run, blocked = started(scenario, store), True
    for reply in scenario.sent:
        if not blocked:
            command("resume", run.id, "--note", scenario.note)
        event = stop_event(json.dumps(reply) if scenario.tokens else reply)
        blocked = command("hook", run.id, stdin=event).get("decision") == "block"
    assert not blocked
    return ending(store, run.id)


def by_mcp(scenario, store, here):
    async def play():
        async with mcp_over_stdio(here, scenario.machine) as client:
            standing = (await client.call_tool("start_run", {"goal": GOAL, "tasks": scenario.tasks})).structured_content
            for reply in scenario.sent:
                if not standing["step"]:
                    command("resume", standing["id"], "--note", scenario.note)
                result = await client.call_tool("report_outcome", {"run": standing["id"], "result": reply})
                standing = result.structured_content
            return ending(store, standing["id"])[0], standing["exit_code"]

    return asyncio.run(play())


@pytest.mark.parametrize("scenario", [*SCENARIOS, *TREE_SCENARIOS], ids=lambda scenario: scenario.name)
@pytest.mark.parametrize(
    "play",
    [
        *(by_report, by_drive, by_adrive, by_cli, by_langgraph, by_async_langgraph),
        *(by_pydantic_ai, by_openai_agents, by_mcp, by_hook),
    ],
)
def test_a_front_end_makes_the_shared_decisions(play, scenario, store, here):
    scenario.prepare(here)
    trail, exit_code = play(scenario, store, here)
    scenario.assert_played(trail)
    assert (trail[-1].target, exit_code) == (scenario.state, scenario.exit_code)
