"""Drivers do children at once, and take up what people do meanwhile."""

import asyncio
import threading

import pytest
from children.trees import ENDS, STORY, pages, reviews, states, tree

from phasegate import InvalidArgument, Run, RunBusy, adrive, drive, load_machine
from phasegate.execution.runners import in_thread
from phasegate.runtime.replay import replay
from phasegate.testing import missing, partial, simulate, success

from support import eventually, is_alive, pid_in, single


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, store):
    return store if request.param == "sqlite" else request.getfixturevalue("postgres_store")


@pytest.fixture(params=["drive", "adrive"])
def go(request):
    return drive if request.param == "drive" else lambda run, handlers=None: asyncio.run(adrive(run, handlers))


@pytest.mark.parametrize("stored", [False, True])
def test_branches_are_at_work_together(go, store, stored):
    together = threading.Barrier(3)

    def review(step):
        together.wait(60)
        return success(data={"by": step.path})

    run = Run.start(tree(reviews("a", "b", "c")), store=store if stored else None)
    go(run, {f"REVIEW.{name}": review for name in "abc"})
    assert run.trail[-1].outcome.data == {name: {"by": f"REVIEW.{name}"} for name in "abc"}


def test_no_more_than_jobs_are_at_work_and_coroutines_share_a_loop(go, store):
    at_work, most, loops = set(), [], set()

    async def extract(step):
        at_work.add(step.item)
        most.append(len(at_work))
        loops.add(asyncio.get_running_loop())
        while len(at_work) < 3 and len(most) < 12:
            await asyncio.sleep(0.001)
        at_work.remove(step.item)
        return success(data={"n": step.item})

    run = go(Run.start(tree(pages(jobs=3)), inputs={"pages": list(range(12))}, store=store), {"REVIEW": extract})
    assert (max(most), len(loops), run.trail[-1].outcome.data["items"]) == (3, 1, [{"n": n} for n in range(12)])
    assert replay(store, run.id).finding is None


def test_one_child_at_a_time_is_done_in_the_callers_thread():
    threads = set()

    def work(step):
        threads.add(threading.current_thread())
        return success()

    run = drive(Run.start(tree({"machine": STORY})), {"REVIEW.WORK": work, "REVIEW.TEST": work})
    assert (run.state, threads) == ("COMPLETED", {threading.current_thread()})


@pytest.mark.parametrize(("path", "said"), [("WORK", "no working state"), ("REVIEW", "REVIEW.WORK, REVIEW.TEST")])
def test_a_handler_is_keyed_by_the_whole_path(path, said):
    with pytest.raises(InvalidArgument, match=said):
        drive(Run.start(tree({"machine": STORY})), {path: lambda step: success()})


def test_commands_get_their_item_and_the_parents_folder(go, store, here):
    state = pages(run='printf %s "$PHASEGATE_ITEM" > "${PHASEGATE_RUN##*/}.txt"', verify=["test -s 2.txt"])
    run = go(Run.start(tree(state), inputs={"pages": ["$(rm x)", {"n": 1}]}, store=store))
    assert (run.state, (here / "1.txt").read_text(), (here / "2.txt").read_text()) == (
        "COMPLETED",
        "$(rm x)",
        '{"n":1}',
    )


def test_a_nested_states_secret_is_masked_in_its_sibling(store, here):
    keeper = {"run": 'echo "$API_TOKEN" > leaked', "env": {"API_TOKEN": "sk-0123456789abcdef"}}
    run = drive(Run.start(tree({"parallel": {"a": keeper, "b": {"run": "cat leaked; false"}}, "jobs": 1}), store=store))
    assert run.trail[-1].outcome.blocking_issues[1:-1] == ("b: ***",)


def test_the_driver_takes_up_a_resume_a_report_and_a_note_from_elsewhere(go, store):
    release, notes = threading.Event(), []

    def slow(step):
        notes.append(step.notes)
        return release.wait(60) and (success() if step.notes else partial())

    machine = tree({"parallel": {"slow": {}, "stuck": {}, "owner": {"manual": True}}})
    handlers = {"REVIEW.slow": slow, "REVIEW.stuck": lambda step: success() if step.note else missing()}
    driven = in_thread(lambda: go(Run.start(machine, id="r", store=store), handlers))
    eventually(lambda: notes and Run.open(store, "r/1/stuck").state == "HALTED")
    with pytest.raises(RunBusy):
        drive(Run.open(store, "r/1/stuck"), handlers)
    Run.open(store, "r/1/stuck").resume("It is there now.")
    Run.open(store, "r/1/owner").report(success(), by="a reviewer")
    Run.open(store, "r").note("Mind the cache.")
    eventually(lambda: Run.open(store, "r/1/stuck").state == "COMPLETED")
    release.set()
    assert (driven.result(60).state, notes) == ("COMPLETED", [(), ("Mind the cache.",)])
    assert replay(store, "r").finding is None


def test_a_note_from_elsewhere_does_not_disturb_a_command(go, store, here):
    machine = tree({"run": "echo $$ >> pid; until test -e go; do sleep 0.02; done"})
    driven = in_thread(lambda: go(Run.start(machine, id="r", store=store)))
    pid_in(here / "pid")
    Run.open(store, "r").note("Mind the cache.")
    (here / "go").touch()
    assert [entry.kind for entry in driven.result(60).trail] == ["start", "attempt", "note", "transition"]


@pytest.mark.parametrize(("target", "ends"), [("r", "CANCELLED"), ("r/1/1", "FAILED")])
def test_a_cancel_ends_the_commands_below_it(go, store, here, target, ends):
    state = pages(run='echo $$ > "$PHASEGATE_ITEM"; until test -e "go-$PHASEGATE_ITEM"; do sleep 0.02; done')
    driven = in_thread(lambda: go(Run.start(tree(state), id="r", inputs={"pages": ["a", "b"]}, store=store)))
    first, second = pid_in(here / "a"), pid_in(here / "b")
    Run.open(store, target).cancel("Enough.")
    eventually(lambda: not is_alive(first))
    if target != "r":
        (here / "go-b").touch()
    assert (driven.result(60).state, is_alive(second)) == (ends, False)


def test_cancelling_adrive_ends_every_childs_command(store, here):
    run = Run.start(
        tree(pages(run='echo $$ > "$PHASEGATE_ITEM"; exec sleep 600')), inputs={"pages": ["a", "b"]}, store=store
    )

    async def cut_short():
        task = asyncio.create_task(adrive(run))
        pids = [await asyncio.to_thread(pid_in, here / name) for name in "ab"]
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        return pids

    assert [is_alive(pid) for pid in asyncio.run(cut_short())] == [False, False]
    assert [step.interrupted for step in run.steps] == [True, True]


def test_attempts_under_way_finish_before_a_budget_halts_the_tree(go):
    together = threading.Barrier(2)

    def extract(step):
        together.wait(60)
        return {"type": "result", "subtype": "success", "total_cost_usd": 2, "structured_output": success().to_dict()}

    run = go(Run.start(tree(pages(jobs=2), limits={"cost": 1}), inputs={"pages": list("abcd")}), {"REVIEW": extract})
    assert (run.error.error_code, run.metrics.cost, len(run.children)) == ("cost-limit", 4, 2)


def test_the_time_that_children_take_counts_toward_the_parents_limit(clock):
    def extract(step):
        clock.advance(40)
        return success()

    run = Run.start(tree(pages(jobs=1), limits={"time": 100}), inputs={"pages": list("abcde")}, clock=clock)
    drive(run, {"REVIEW": extract})
    assert (run.error.error_code, len(run.children)) == ("time-limit", 3)
    run.resume("Go on.")
    assert drive(run, {"REVIEW": extract}).state == "COMPLETED"


def test_driving_a_child_drives_its_tree(store):
    machine = tree(reviews("a", on=ENDS | {"SUCCESS": "SHIP"}), SHIP={"run": "true", "on": ENDS})
    Run.start(machine, id="r", store=store)
    child = drive(Run.open(store, "r/1/a"), {"REVIEW.a": lambda step: success()})
    assert (child.parent.state, states(child.parent)) == ("COMPLETED", {"1/a": "COMPLETED"})


AGENT = {"agent": "./edit"}


@pytest.mark.parametrize(
    ("state", "at_once"),
    [
        ({"each": "inputs.pages", **AGENT}, 1),
        ({"each": "inputs.pages", "machine": single(parallel={"a": AGENT})}, 1),
        ({"parallel": {"a": AGENT, "b": AGENT}}, 1),
        ({"each": "inputs.pages", "must_change": True}, 1),
        ({"each": "inputs.pages", "machine": single(must_change=True)}, 1),
        ({"each": "inputs.pages", "jobs": 2, **AGENT}, 2),
        ({"each": "inputs.pages", "read_only": True, **AGENT}, 3),
        ({"each": "inputs.pages"}, 3),
        ({"parallel": {"a": AGENT, "b": AGENT | {"read_only": True}, "c": {"run": "true"}}}, 3),
    ],
)
def test_agents_that_may_edit_one_folder_take_turns_by_default(state, at_once):
    assert len(simulate(load_machine(single(**state)), [], inputs={"pages": ["a", "b", "c"]}).steps) == at_once
