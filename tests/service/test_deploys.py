"""A service across deploys: answers to older runs, repeated answers, and workers that leave."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
from service.test_worker import DONE, chain, reaches, until

from phasegate import (
    InvalidArgument,
    PermanentError,
    Run,
    RunNotFound,
    StaleStep,
    Step,
    Store,
    Success,
    Workflow,
    worker,
)
from phasegate.dashboard.board import groups
from phasegate.runtime.view import Watchlist
from phasegate.storage.backend import EVERY_RUN

from support import cli

SHOP = """
import sys
from dataclasses import dataclass
from phasegate import *

@dataclass
class Payment:
    ref: str
    {field}

    def __post_init__(self):
        if self.ref == "bad":
            raise ValueError("No such payment.")

flow = Workflow("shop")
pay = flow.manual("pay", data=Payment, timeout="{timeout}")

@flow.state()
def ship(step: Step) -> Success:
    return Success(f"Shipped for {{step.data(pay).ref}}.", ["A parcel"], [], [])

flow.add_transition("SUCCESS", pay, ship, conditions=lambda payment: payment.ref == "r1")
flow.add_transition("SUCCESS", pay, "FAILED")
flow.add_transition("SUCCESS", ship, "COMPLETED")
"""
ANSWER = """
try:
    flow.open(store, "r").report(slip, by="psp")
except InvalidOutcome as error:
    print("No such payment" in str(error))
run = flow.open(store, "r")
print(run.report(Payment("r1"), by="psp").target, run.data(pay).ref, flow.drive(run).trail[-1].outcome.summary)
"""


def in_a_new_process(here, code, timeout, field=""):
    (here / "shop.py").write_text(SHOP.format(timeout=timeout, field=field))
    code = f"from shop import *\nstore = Store('.phasegate/runs.db')\n{code}"
    return subprocess.run([sys.executable, "-B", "-c", code], stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("field", ["", '"""What the provider sends."""'])
def test_an_older_run_takes_bare_data_through_its_validators_and_conditions(here, field):
    in_a_new_process(here, "flow.start(store=store, id='r')", "1h")
    slip = "slip = Success('Paid.', [], ['Seen'], [], data={'ref': 'bad'})"
    assert in_a_new_process(here, slip + ANSWER, "2h", field) == "True\nship r1 Shipped for r1.\n"


def test_the_command_line_answers_an_older_run_and_suggests_the_workflow_that_it_was_given(here):
    in_a_new_process(here, "import shop\ndel shop.flow\nflow.start(store=store, id='r')", "1h")
    (here / "shop.py").write_text(SHOP.format(timeout="2h", field=""))
    said = cli("resume", "r", "--workflow", "shop.py:flow").stdout
    assert (f"--workflow {here.resolve()}/shop.py:flow" in said, "FILE.py" in said) == (True, False)
    assert "COMPLETED" in cli("approve", "r", "--workflow", "shop.py:flow", "--data", '{"ref": "r1"}').stdout


@pytest.mark.parametrize("is_a_command", [False, True])
def test_a_repeated_answer_does_not_land_on_the_next_step(store, is_a_command):
    flow = Workflow("repeats")
    pay = flow.manual("pay")
    ship = flow.command("ship", "true") if is_a_command else flow.add_state("ship", lambda step: DONE)
    flow.add_transition("SUCCESS", pay, ship)
    flow.add_transition("SUCCESS", ship, "COMPLETED")
    for run in (flow.start(store=store), Run.start(flow.machine, store=store)):
        run.report(DONE, by="psp")
        with pytest.raises(StaleStep, match="takes no answer from a person"):
            flow.open(store, run.id).report(DONE, by="psp")
        assert flow.drive(run).state == "COMPLETED"


def test_a_person_may_still_report_an_agents_step_of_a_plain_machine():
    assert Run.start(chain(A={})).report(DONE, by="editor").target == "COMPLETED"


@pytest.mark.parametrize("first", [{}, {"parallel": {"a": {}, "b": {}}, "jobs": 1}])
def test_a_worker_that_leaves_finishes_its_step_begins_none_and_frees_the_run(store, first):
    machine, calls, begun = chain(A=first, B={}), [], threading.Event()

    def handler(step):
        calls.append(step.path)
        begun.set()
        time.sleep(0.5 if len(calls) == 1 else 0)
        return DONE

    async def main():
        run = Run.start(machine, store=store)
        async with worker(store, machine, handlers=handler):
            await until(begun.is_set)
        assert (len(calls), store.runs()[0].driver) == (1, None)
        async with worker(store, machine, handlers=handler):
            await reaches(store, run, "COMPLETED")

    asyncio.run(main())
    assert calls == (["A.a", "A.b", "B"] if first else ["A", "B"])


def test_a_coroutine_that_outlasts_the_grace_is_cancelled_and_its_run_freed(store, caplog):
    flow, begun = Workflow("slow"), []

    @flow.state()
    async def work(step: Step) -> Success:
        begun.append(step.id)
        await asyncio.sleep(60)

    flow.add_transition("SUCCESS", work, "COMPLETED")

    async def main():
        flow.start(store=store)
        async with worker(store, flow, grace=0.1):
            await until(lambda: begun)

    asyncio.run(main())
    assert [(run.state, run.driver == "running") for run in store.runs()] == [("work", False)]
    assert "outlasted the worker's grace" in caplog.text


@pytest.mark.parametrize(("signals", "state"), [(1, "B"), (2, "A")])
def test_the_command_gives_a_step_its_grace_unless_it_is_told_twice(here, background, signals, state):
    machine = chain(A={"run": "touch begun; until test -e go; do sleep 0.05; done"}, B={"run": "true"})
    (here / "m.json").write_text(machine.text)
    with Store(".phasegate/runs.db") as store:
        run, process = Run.start(machine, store=store), background("worker", "m.json")
        asyncio.run(until((here / "begun").exists))
        process.terminate()
        asyncio.run(until(lambda: "Ending." in (here / "out").read_text()))
        process.terminate() if signals == 2 else (here / "go").touch()
        assert (process.wait(15), Run.open(store, run.id).state) == (0, state)
    assert "It has 1 unfinished run of m." in (here / "out").read_text()


def test_the_command_names_the_stores_machines_if_it_has_no_work(store, here, background):
    Run.start(chain("checkout", A={}), store=store)
    (here / "m.json").write_text(chain("chekout", A={"run": "true"}).text)
    background("worker", "m.json")
    asyncio.run(until(lambda: "unfinished" in (here / "out").read_text()))
    assert "It has 0 unfinished runs of chekout. Its runs are of checkout." in (here / "out").read_text()


def test_a_run_whose_handler_was_renamed_needs_a_person_and_is_told_how(store):
    Run.start(chain(OLD={}), store=store)

    async def main():
        async with worker(store, chain(NEW={}), handlers=lambda step: DONE):
            await until(lambda: store.runs()[0].refusal)

    asyncio.run(main())
    assert "under its old name, or move the run to the new machine with `run.upgrade`." in cli("list").stdout
    assert [group.name for group in groups(store, Watchlist(store), None, 1, EVERY_RUN) if group.total] == ["needs"]


def test_upgrading_a_stopped_or_finished_run_says_what_fits_it():
    stopped, finished = Run.start(chain(A={})), Run.start(chain(A={}))
    stopped.fault(PermanentError("No."))
    finished.report(DONE)
    for run, remedy in ((stopped, r"run\.resume\(note, machine="), (finished, "needs no upgrade")):
        with pytest.raises(InvalidArgument, match=remedy):
            run.upgrade(chain(A={}, B={}))


def test_tags_are_shown_wherever_a_run_is(store):
    Run.start(chain(A={}), id="r", store=store, tags=(tags := {"customer": "42"}))
    assert store.runs()[0].tags == json.loads(cli("list", "--json").stdout)[0]["tags"] == tags
    assert json.loads(cli("status", "r", "--json").stdout)["tags"] == tags
    assert all("customer=42" in cli(*words).stdout for words in (["list"], ["status", "r"]))


def test_a_page_after_a_pruned_run_has_a_remedy(store):
    Run.start(chain(A={}), id="r", store=store).report(DONE)
    assert store.prune(timedelta(0)) == ["r"]
    with pytest.raises(RunNotFound, match="If it was pruned"):
        store.runs(after="r")
