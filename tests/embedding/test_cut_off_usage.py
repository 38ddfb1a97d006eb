"""What an attempt had used counts once however it is cut off, and a total that may be short says so."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from phasegate import Run, Store, drive, load_machine
from phasegate.testing import success

from support import cli, sample, single

STAND_IN = """
import json, pathlib, sys, time
calls = pathlib.Path("calls")
number = len(calls.read_text()) if calls.exists() else 0
events, hangs = json.loads(pathlib.Path("script.json").read_text())[number]
calls.write_text("." * (number + 1))
print("\\n".join(map(json.dumps, events)), end="", flush=True)
time.sleep(60 * hangs)
"""
TOKENS = {"type": "assistant", "message": {"id": "m", "content": [], "usage": {"input_tokens": 900}}}


def result(cost, code="SUCCESS"):
    event = {"type": "result", "subtype": "success", "session_id": "s", "result": ""}
    return event | {"total_cost_usd": cost, "structured_output": sample(code)}


def machine(*calls, limit=10, **keys):
    """Its agent is a stand-in for Claude Code. Each call is the events that it prints, and whether it then hangs."""
    Path("agent.py").write_text(STAND_IN)
    Path("script.json").write_text(json.dumps(calls))
    return load_machine(single(agent=[sys.executable, "agent.py"], **keys) | {"limits": {"cost": limit}})


@pytest.fixture
def store(here):
    with Store("runs.db") as opened:
        yield opened


def says(*arguments):
    return cli(*arguments, "--store", "runs.db").stdout


def driver_that_has_read(figure):
    """A driver in another process, once it has taken in what its agent printed."""
    driver = subprocess.Popen([sys.executable, "-m", "phasegate", "resume", "r", "--store", "runs.db"])
    for _ in range(1_000):
        if any(f"{figure}," in log.read_text() for log in Path().rglob("*.log")):
            return driver
        time.sleep(0.02)
    driver.terminate()
    raise AssertionError("The agent printed nothing.")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_printed_cost_counts_toward_the_limit_when_the_driver_is_ended(store, how):
    Run.start(machine(([result(12)], True), ([result(12)], False)), id="r", store=store)
    driver = driver_that_has_read(12)
    driver.send_signal(how)
    driver.wait()
    for _ in range(2):
        run = drive(Run.open(store, "r"))
        assert (run.metrics.cost, run.state, Path("calls").read_text()) == (12, "HALTED", ".")
    assert cli("replay", "r", "--store", "runs.db").returncode == 0


@pytest.mark.parametrize("killed", [False, True])
def test_a_printed_cost_counts_when_the_run_is_cancelled(store, killed):
    Run.start(machine(([result(8)], True)), id="r", store=store)
    driver = driver_that_has_read(8)
    if killed:
        driver.kill()
        driver.wait()
    Run.open(store, "r").cancel("Not wanted.")
    driver.wait()
    assert "at least $8.00" in says("status", "r")


def test_a_continued_sessions_running_total_counts_once(store):
    calls = ([result(1, "PARTIAL")], False), ([result(5.25)], True), ([result(7)], False)
    Run.start(machine(*calls), id="r", store=store)
    driver = driver_that_has_read(5.25)
    driver.kill()
    driver.wait()
    run = drive(Run.open(store, "r"))
    assert [entry.usage.cost for entry in run.trail if entry.usage] == [1, 4.25, 1.75]


KILLED = """
import os, phasegate
from phasegate.testing import success
def handler(step):
    step.add_usage(cost={cost})
    return {then}
def listener(entry):
    if entry.usage:
        os.kill(os.getpid(), 9)
phasegate.drive(phasegate.Run.open(phasegate.Store("runs.db"), "r", listeners=[listener]), dict(WORK=handler))
"""


@pytest.mark.parametrize("then", ["os.kill(os.getpid(), 9)", "success()"], ids=["before-the-commit", "after-it"])
def test_what_a_handler_added_counts_once_after_a_kill(store, then):
    Run.start(load_machine(single()), id="r", store=store)
    assert subprocess.run([sys.executable, "-c", KILLED.format(cost=3, then=then)], check=False).returncode == -9
    # This driver is killed in turn, if it has anything to count.
    subprocess.run([sys.executable, "-c", KILLED.format(cost=50, then="success()")], check=False)
    run = drive(Run.open(store, "r"), {"WORK": lambda step: success()})
    assert (run.state, run.metrics.cost) == ("COMPLETED", 3)


def test_every_total_says_at_least_after_a_timeout(store):
    run = Run.start(machine(([TOKENS], True), ([result(0.1)], False), timeout=1), id="r", store=store)
    metrics = drive(run).metrics
    assert ["no cost" in entry.warning for entry in run.trail if entry.warning] == [True]
    assert (metrics.cost, metrics.cost_is_partial, metrics.input_tokens) == (0.1, True, 900)
    says("view", "r", "-o", "run.html")
    for text in (says("status", "r"), says("list"), Path("run.html").read_text()):
        assert "at least $0.10" in text
    assert '"cost_is_partial":true' in says("list", "--json").replace(" ", "")


@pytest.mark.parametrize(("costs", "partial"), [([1, 0, 2], False), ([1, None, 2], True)])
def test_a_tree_says_at_least_and_warns_once_if_a_child_states_no_cost(store, costs, partial):
    def handler(step):
        step.add_usage(cost=step.item)
        return success()

    spec = single(each="inputs.costs") | {"limits": {"cost": 10}}
    run = drive(Run.start(load_machine(spec), id="r", store=store, inputs={"costs": costs}), {"WORK": handler})
    assert sum(bool(entry.warning) for each in (run, *run.children) for entry in each.trail) == partial
    assert (run.metrics.cost, run.metrics.cost_is_partial) == (3, partial)
    assert ("at least $3.00" in says("list")) == partial
    assert cli("replay", "r", "--store", "runs.db").returncode == 0


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("limit", ["cost", "task_cost"])
def test_a_backlog_warns_once_of_attempts_with_no_cost(here, limit):
    states = {name: {"run": "true"} for name in ("INIT", "TEST", "DONE")}
    states["WORK"] = {"agent": ["echo", json.dumps(sample("SUCCESS") | {"deliverables": []})]}
    spec = {"extends": "standard", "backlog": {"verify": ["true"]}, "limits": {limit: 1}, "states": states}
    Path("phasegate.yaml").write_text(json.dumps(spec))
    for command in ("init", "config user.name T", "config user.email t@example.invalid", "add -A", "commit -m Start"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    ran = cli("run", "--task", "a", "--task", "b")
    assert (ran.returncode, ran.stdout.count("no cost")) == (0, 1)
