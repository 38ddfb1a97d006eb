"""What a step emits reaches those who follow its run, masked, and stays out of its trail."""

import asyncio
import json
import subprocess
import sys
import threading

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from phasegate import Entry, InvalidArgument, Run, Store, adrive, drive, load_machine
from phasegate.adapters import openai_agents
from phasegate.adapters import pydantic_ai as pydantic_adapter
from phasegate.adapters.langgraph import build_graph
from phasegate.contract.progress import KEPT
from phasegate.dashboard.activity import work_of
from phasegate.runtime.replay import replay
from phasegate.testing import success

from support import eventually

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
MACHINE = load_machine({"states": {"A": {"on": ENDS | {"SUCCESS": "B"}}, "B": {"on": ENDS}}})
ONE = load_machine({"states": {"A": {"on": ENDS}}})


@pytest.fixture(params=["memory", "sqlite"])
def store(request, tmp_path):
    with Store(tmp_path / "runs.db") as opened:
        yield opened if request.param == "sqlite" else None


def emitting(*values):
    def handler(step):
        for value in values:
            step.emit(value)
        return success()

    return handler


def told(items):
    return [str(item.kind) if isinstance(item, Entry) else item.value for item in items]


def values(run):
    return [item.value for item in run.follow(progress=True) if not isinstance(item, Entry)]


def test_values_stand_between_the_entries_of_their_attempt_and_are_not_in_the_trail(store):
    run = drive(Run.start(MACHINE, id="r", store=store), emitting("a", {"n": 1}))
    one_step = ["attempt", "a", {"n": 1}, "transition"]
    assert told(items := list(run.follow(progress=True))) == ["start", *one_step, *one_step]
    where = {"run_id": "r", "step_id": "r:1", "state": "A", "attempt": 1}
    assert items[2].to_dict() == {"kind": "progress", **where, "value": "a"}
    assert told(run.follow(after=3, progress=True)) == one_step
    assert list(run.follow()) == run.trail
    assert store is None or replay(store, "r").finding is None


def test_a_reader_has_a_value_while_the_step_is_still_at_work(store):
    async def main():
        run, heard = Run.start(ONE, store=store), asyncio.Event()

        async def work(step):
            step.emit("token")
            await asyncio.wait_for(heard.wait(), 30)
            return success()

        driving = asyncio.create_task(adrive(run, work))
        async for item in run.afollow(progress=True):
            if not isinstance(item, Entry):
                heard.set()
        return await driving

    assert told(asyncio.run(main()).follow(progress=True)) == ["start", "attempt", "token", "transition"]


def test_another_process_and_the_dashboard_have_it_meanwhile(tmp_path):
    code = (
        "import sys, phasegate as p\n"
        "items = p.Run.open(p.Store(sys.argv[1]), 'r').follow(progress=True)\n"
        "print(next(item.value for item in items if not isinstance(item, p.Entry)))"
    )
    done = threading.Event()
    with Store(tmp_path / "runs.db") as store:
        run, work = Run.start(ONE, id="r", store=store), emitting("Hel", "lo\x1b", {"n": 1})
        driver = threading.Thread(target=drive, args=[run, lambda step: (work(step), done.wait(60))[0]])
        driver.start()
        try:
            assert subprocess.check_output([sys.executable, "-c", code, store.path], text=True, timeout=60) == "Hel\n"
            eventually(lambda: work_of(Run.open(store, "r")).output.endswith('\n{"n": 1}'))
            shown = work_of(Run.open(store, "r")).output
        finally:
            done.set()
            driver.join()
    assert (shown[:5], "\x1b" in shown) == ("Hello", False)


def test_a_slow_reader_loses_the_oldest(store):
    run = drive(Run.start(ONE, store=store), emitting(*range(KEPT + 50)))
    assert values(run) == list(range(50, KEPT + 50))


def test_a_child_is_followed_alone_or_with_its_root(store):
    machine = load_machine({"states": {"A": {"parallel": {"x": {}, "y": {}}, "on": ENDS}}})
    run = drive(Run.start(machine, store=store), lambda step: emitting(step.path)(step))
    assert (sorted(values(run)), values(run.children[1])) == (["A.x", "A.y"], ["A.y"])


@pytest.mark.parametrize("size", [1, 3, 7, 100])
def test_a_secret_is_masked_however_the_tokens_cut_it(monkeypatch, size):
    monkeypatch.setenv("MY_API_KEY", secret := "zq-81f3k2m9x7c4v6b5")
    text = f"It is {secret}, not zq-81."
    tokens = [text[start : start + size] for start in range(0, len(text), size)]
    data, *texts = values(drive(Run.start(ONE), emitting({"key": [secret]}, *tokens)))
    assert data == {"key": ["***"]}
    assert "".join(texts) in {f"It is {secret[:sent]}***, not zq-81." for sent in range(4)}


@pytest.mark.parametrize("value", [object(), float("nan"), "x" * 70_000], ids=["object", "nan", "long"])
def test_what_is_not_small_json_data_is_refused(value):
    with pytest.raises(InvalidArgument, match="`emit` takes"):
        Run.start(ONE).step.emit(value)


def test_langgraph_refuses_it():
    state = build_graph(ONE, emitting("a")).compile().invoke({"goal": "g"})
    assert "get_stream_writer" in json.dumps(state["outcome"])


REPLY = json.dumps({"result": success().to_dict()})


def test_a_pydantic_ai_agents_tokens_are_emitted():
    async def stream(messages, info):
        yield {0: DeltaToolCall(info.output_tools[0].name, REPLY[:9])}
        yield {0: DeltaToolCall(json_args=REPLY[9:])}

    agent = pydantic_ai.Agent(FunctionModel(stream_function=stream))
    run = drive(Run.start(ONE), pydantic_adapter.as_handler(agent, stream=True), raise_errors=True)
    assert (run.state, values(run)) == ("COMPLETED", [REPLY[:9], REPLY[9:]])


def test_an_openai_agents_tokens_are_emitted():
    agent = agents.Agent("worker", model=ScriptedModel([[assistant_message(REPLY)]]))
    handler = openai_agents.as_handler(agent, stream=True, run_config=agents.RunConfig(tracing_disabled=True))
    run = drive(Run.start(ONE), handler, raise_errors=True)
    assert (run.state, "".join(values(run))) == ("COMPLETED", REPLY)
