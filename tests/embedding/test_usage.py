"""`step.add_usage` counts however the attempt ends."""

import asyncio
import json
import pickle
from decimal import Decimal

import pytest
from adapters.stand_ins import HANG, USE_TOOL, Pydantic

from phasegate import InvalidArgument, Run, Store, adrive, drive, load_machine
from phasegate.testing import success

from support import cli, sample, single

AI_MESSAGE = {
    "type": "ai",
    "content": json.dumps(sample("SUCCESS")),
    "usage_metadata": {"input_tokens": 100, "output_tokens": 7},
}


def paying(then):
    def handler(step):
        step.add_usage(cost=Decimal("0.25"), input_tokens=10)
        step.save_checkpoint("Between two calls.")
        step.add_usage(cost=0.25, output_tokens=3)
        return then(step)

    return handler


def used(run):
    return run.metrics.cost, run.metrics.input_tokens, run.metrics.output_tokens


def raising(error):
    def handler(step):
        raise error

    return handler


@pytest.mark.parametrize(
    "then",
    [
        lambda step: success(),
        lambda step: "Done!",
        raising(ValueError()),
        lambda step: None,
        lambda step: asyncio.sleep(60),
    ],
    ids=["outcome", "rejection", "exception", "no-reply", "time-limit"],
)
def test_it_is_on_the_entry_that_ends_the_attempt_and_binds_the_budget(then):
    run = Run.start(load_machine(single(timeout=0.01) | {"limits": {"cost": 0.5}}))
    drive(run, {"WORK": paying(then)})
    assert [entry.usage.cost for entry in run.trail if entry.usage] == [0.5]
    assert used(run) == (0.5, 10, 3)
    assert sum(entry.kind == "attempt" for entry in run.trail) == 1


def test_it_adds_to_a_responses_tokens_and_a_checks_own():
    run = Run.start(load_machine(single()), checks={"WORK": lambda step, claim: step.add_usage(cost=1)})
    assert used(drive(run, {"WORK": paying(lambda step: AI_MESSAGE)})) == (1.5, 110, 10)


def test_it_counts_once_in_a_loop_of_your_own():
    run = Run.start(load_machine(single()))
    run.step.add_usage(cost=1)
    run.fault(ConnectionError())
    run.step.add_usage(cost=2)
    run.report(sample("PARTIAL"))
    run.report(success())
    assert [entry.usage and entry.usage.cost for entry in run.trail[1:]] == [1, 2, None]


def test_each_child_counts_its_own_and_the_parent_has_the_sum():
    run = Run.start(load_machine(single(each="inputs.items")), inputs={"items": [1, 2, 3]})
    drive(run, {"WORK": paying(lambda step: success())})
    assert (used(run), {used(child) for child in run.children}) == ((1.5, 30, 9), {(0.5, 10, 3)})


def test_it_is_committed_when_the_driver_is_interrupted(here):
    with Store("runs.db") as store:
        run = Run.start(load_machine(single() | {"limits": {"cost": 1}}), id="r", store=store)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                drive(run, {"WORK": paying(raising(KeyboardInterrupt()))})
        run = Run.open(store, "r")
        assert (used(run), run.error.error_code) == ((1, 20, 6), "cost-limit")
    assert cli("replay", "r", "--store", "runs.db").returncode == 0


def test_it_is_committed_when_the_run_is_cancelled_from_elsewhere(here):
    def cancelled_meanwhile(step):
        Run.open(store, "r").cancel("Not wanted.")
        return AI_MESSAGE

    with Store("runs.db") as store:
        drive(Run.start(load_machine(single()), id="r", store=store), {"WORK": paying(cancelled_meanwhile)})
        run = Run.open(store, "r")
        assert (run.state, used(run)) == ("CANCELLED", (0.5, 110, 10))
    for command in ("replay", "log", "view -o run.html"):
        assert cli(*command.split(), "r", "--store", "runs.db").returncode == 0


def test_an_agents_tokens_are_kept_when_adrive_is_cancelled():
    run, scripted = Run.start(load_machine(single())), Pydantic([USE_TOOL, HANG])

    async def main():
        driver = asyncio.create_task(adrive(run, {"WORK": Pydantic.as_handler(scripted.agent)}))
        while scripted.script:
            await asyncio.sleep(0.01)
        driver.cancel()
        await asyncio.wait([driver])

    asyncio.run(main())
    assert (run.state, used(run)) == ("WORK", (None, 10, 3))


@pytest.mark.parametrize("usage", [{"cost": -1}, {"cost": "1"}, {"input_tokens": 1.5}, {"output_tokens": True}])
def test_a_figure_that_is_no_amount_is_refused(usage):
    with pytest.raises(InvalidArgument, match="must be a"):
        Run.start(load_machine(single())).step.add_usage(**usage)


def test_a_pickled_step_says_that_it_cannot_count():
    with pytest.raises(InvalidArgument, match="cannot count usage"):
        pickle.loads(pickle.dumps(Run.start(load_machine(single())).step)).add_usage(cost=1)
