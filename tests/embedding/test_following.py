"""`follow` and `afollow`, and the records as plain data."""

import asyncio
import json
from itertools import islice

import pytest

from phasegate import InvalidArgument, Run, Store, adrive, drive, load_machine
from phasegate.storage.backend import PAGE
from phasegate.testing import FakeClock, success

from support import cli, play, sample, single, standard

TREE = single(parallel={"a": {}, "b": {"machine": single(each="inputs.items")}})
HANDLERS = dict.fromkeys(["WORK.a", "WORK.b.WORK"], lambda step: success())


@pytest.fixture(params=["memory", "store"])
def kept(request, here):
    with Store("runs.db") as store:
        yield store if request.param == "store" else None


def test_a_follower_hears_another_process_until_the_run_stops(here):
    with Store("runs.db") as store:
        run = Run.start(load_machine(single()), id="r", store=store)
        entries = run.follow()
        assert next(entries).kind == "start"
        for code in ("PARTIAL", "SUCCESS"):
            cli("report", "r", "--store", "runs.db", stdin=json.dumps(sample(code)))
            assert next(entries).code == code
        assert (list(entries), run.state) == ([], "COMPLETED")


@pytest.mark.parametrize("machine", [single(), TREE])
def test_followers_on_a_loop_hear_what_a_listener_does(kept, machine):
    heard = []
    run = Run.start(load_machine(machine), inputs={"items": [1, 2]}, store=kept, listeners=[heard.append])

    async def follow(followed):
        return [entry async for entry in followed.afollow()]

    async def main():
        followers = [follow(run), follow(Run.open(kept, run.id) if kept else run)]
        handlers = HANDLERS if machine is TREE else {"WORK": lambda step: success()}
        return await asyncio.gather(*followers, adrive(run, handlers))

    same, other, _ = asyncio.run(main())
    assert same == other == heard
    assert heard[-1].target == "COMPLETED"


def test_after_counts_the_entries_of_a_whole_tree(kept):
    run = drive(Run.start(load_machine(TREE), inputs={"items": [1, 2]}, store=kept, clock=FakeClock()), HANDLERS)
    whole = list(run.follow())
    assert len({entry.run_id for entry in whole}) == 5
    for seen in range(len(whole) + 2):
        assert list(run.follow(after=seen)) == whole[seen:]
    child = run.children[1]
    assert list(child.follow()) == [entry for entry in whole if entry.run_id.startswith(child.id)]


@pytest.mark.parametrize("machine", [single(), TREE])
def test_a_long_trail_comes_whole(kept, machine):
    run = Run.start(load_machine(machine), inputs={"items": [1]}, store=kept)
    for number in range(PAGE + 5):
        run.step.save_checkpoint(str(number))
    run.cancel("Enough.")
    assert [entry.checkpoint for entry in run.follow() if entry.checkpoint] == list(map(str, range(PAGE + 5)))


def test_a_stop_that_was_resumed_does_not_end_it(kept):
    run = Run.start(load_machine(single()), store=kept)
    play(run, "FAILURE")
    assert list(run.follow(after=1)) == run.trail[1:]
    run.resume("Again.")
    assert [entry.target for entry in islice(run.follow(), 3)] == ["WORK", "FAILED", "WORK"]


@pytest.mark.parametrize("after", [-1, "3", None, True])
def test_a_bad_after_is_refused_at_the_call(after):
    with pytest.raises(InvalidArgument, match="`after` must be"):
        Run.start(standard()).afollow(after)


def test_the_records_are_the_json_that_the_command_line_prints(here):
    with Store("runs.db") as store:
        Run.start(standard(), id="r", store=store)
        printed = json.loads(cli("report", "r", "--store", "runs.db", "--json", stdin=success().all_text()).stdout)
        run = Run.open(store, "r")
        log = cli("log", "r", "--store", "runs.db", "--json").stdout.splitlines()
        assert [entry.to_dict() for entry in run.trail] == list(map(json.loads, log))
        assert run.step.to_dict() | {"schema": run.step.schema} == printed["step"]
        decision, metrics = run.report(success()).to_dict(), run.metrics.to_dict()
    assert (decision.keys(), type(decision["code"])) == (printed["decision"].keys(), str)
    assert json.loads(json.dumps(metrics))["by_code"]["SUCCESS"] == 1
