"""Child runs are child workflows, and are joined, resumed and cancelled as they are locally."""

import asyncio
import json
from collections import Counter

import pytest
from children.trees import ENDS, STORY, escalation, pages, reviews, tree
from temporal.harness import in_loop, new_id, working

import phasegate
from phasegate.adapters import temporal
from phasegate.adapters.temporal.messages import Saved, pack
from phasegate.contract.assignment import Assignment
from phasegate.testing import failure, missing, success

from scenarios import GOAL, TREE_SCENARIOS
from support import error, is_alive, pid_in, single


def decisions(run):
    own = [(entry.source, entry.code, entry.target, entry.rule) for entry in run.trail if entry.rule]
    return own, {child.id.removeprefix(run.id): decisions(child) for child in run.children}


async def workflow_of(server, run_id):
    return (await temporal.connect(server.address)).get_workflow_handle(f"phasegate-child:{run_id}")


@pytest.mark.parametrize(
    ("scenario", "by_handlers"),
    [pytest.param(scenario, True, id=scenario.name) for scenario in TREE_SCENARIOS]
    + [pytest.param(s, False, id=f"{s.name}-by-reports") for s in TREE_SCENARIOS if s.name == "resumed-child"],
)
@in_loop
async def test_a_shared_scenario_gives_the_decisions_of_a_local_tree(server, scenario, by_handlers):
    machine, replies = phasegate.load_machine(scenario.machine), scenario.sent
    paths = [path for path, state in machine.paths().items() if state.kind == "agent"]
    handlers = dict.fromkeys(paths, lambda step: replies.pop(0))
    async with working(server, machine, handlers=handlers if by_handlers else None) as runs:
        run_id, note = await runs.start(machine, goal=GOAL), scenario.note
        while (run := await runs.wait(run_id)) and replies:
            if run.step:
                await runs.report(run_id, replies.pop(0))
            else:
                await runs.resume(run_id, note)
    scenario.assert_played(run.trail)
    assert (run.state, run.exit_code) == (scenario.state, scenario.exit_code)

    replies, local = scenario.sent, phasegate.Run.start(machine, goal=GOAL)
    if phasegate.drive(local, handlers).error and note:
        local.resume(note)
    assert decisions(run) == decisions(phasegate.drive(local, handlers))


@in_loop
async def test_branches_work_at_once_each_in_a_child_workflow(server):
    machine, together = tree(reviews("a", "b", "c")), asyncio.Barrier(3)

    async def review(step):
        await together.wait()
        return success(data={"by": step.path})

    async with working(server, machine, handlers={f"REVIEW.{name}": review for name in "abc"}) as runs:
        heard = []
        run = await runs.wait(await runs.start(machine), listeners=[heard.append])
        child = await workflow_of(server, f"{run.id}/1/b")
        assert (await child.result(), (await child.describe()).parent_id) == ("COMPLETED", f"phasegate:{run.id}")
        opened = await runs.open(f"{run.id}/1/b")
        with pytest.raises(phasegate.RunNotFound, match="has no child run"):
            await runs.open(f"{run.id}/1/d")
    assert run.trail[-1].outcome.data == {name: {"by": f"REVIEW.{name}"} for name in "abc"}
    assert (opened.name, opened.parent.id, opened.trail) == ("b", run.id, run.children[1].trail)
    assert Counter(heard) == Counter(entry for member in (run, *run.children) for entry in member.trail)


@in_loop
async def test_nested_items_keep_their_jobs_errors_and_costs_while_the_workflows_continue_as_new(server):
    epic = {"name": "epic", "states": {"STORIES": {"parallel": {"x": {"machine": STORY}, "y": {}}, "on": ENDS}}}
    machine, at_work, most = tree(pages(machine=epic, jobs=2)), set(), []

    def work(step):
        at_work.add(step.item)
        most.append(len(at_work))
        errors = [error(severity="P3", error_code=f"lint-{step.item}")] if step.state == "y" else []
        reply = success(errors=errors).to_dict()
        return {"type": "result", "subtype": "success", "total_cost_usd": 0.25, "structured_output": reply}

    def check(step, outcome):
        at_work.remove(step.item)

    handlers = dict.fromkeys(["REVIEW.STORIES.x.WORK", "REVIEW.STORIES.x.TEST", "REVIEW.STORIES.y"], work)
    async with working(server, machine, handlers=handlers, checks={"REVIEW.STORIES": check}) as runs:
        run = await runs.wait(await runs.start(machine, inputs={"pages": ["p", "q", "r"]}))
        root = (await temporal.connect(server.address)).get_workflow_handle(f"phasegate:{run.id}")
        assert (
            (await root.fetch_history())
            .events[0]
            .workflow_execution_started_event_attributes.continued_execution_run_id
        )
    assert (run.state, run.metrics.cost, len(most), max(most) <= 2) == ("COMPLETED", 2.25, 9, True)
    local = phasegate.Run.start(machine, inputs={"pages": ["p", "q", "r"]})
    assert decisions(run) == decisions(phasegate.drive(local, handlers))
    assert [(e.error_code, e.origins) for e in run.open_errors] == [
        (e.error_code, e.origins) for e in local.open_errors
    ]
    assert len(run.open_errors) == 3


@in_loop
async def test_a_resumed_child_goes_on_and_its_completed_sibling_does_not_run_again(server):
    machine, calls = tree(reviews("a", "b", jobs=1), on_stop="cat >> stops"), []

    def review(step):
        calls.append((step.state, step.note))
        return escalation() if step.state == "b" and not step.note else success()

    async with working(server, machine, handlers={"REVIEW.a": review, "REVIEW.b": review}) as runs:
        stopped = await runs.wait(run_id := await runs.start(machine))
        await runs.resume(f"{run_id}/1/b", "Restored.", resolves=["data-loss"])
        run = await runs.wait(run_id)
    assert (stopped.state, run.state) == ("ESCALATED", "COMPLETED")
    assert calls == [("a", None), ("b", None), ("b", "Restored.")]
    with open("stops") as stops:  # noqa: PTH123
        assert [json.loads(line)["error_code"] for line in stops] == ["child-stopped"]


@in_loop
async def test_a_child_whose_join_has_been_routed_cannot_be_resumed(server):
    machine = tree(reviews("a"))
    async with working(server, machine, handlers={"REVIEW.a": lambda step: failure()}) as runs:
        run = await runs.wait(await runs.start(machine))
        with pytest.raises(phasegate.RunStopped, match="has gone on from"):
            await runs.resume(f"{run.id}/1/a", "Again.")


@in_loop
async def test_a_waiting_child_takes_its_report_while_a_sibling_works_and_that_one_takes_none(server, here):
    machine = tree({"parallel": {"owner": {"manual": True, "verify": ["test -f signed"]}, "b": {}}})
    began, may_end = asyncio.Event(), asyncio.Event()

    async def review(step):
        began.set()
        await may_end.wait()
        return missing()

    async with working(server, machine, handlers={"REVIEW.b": review}) as runs:
        run_id = await runs.start(machine)
        await began.wait()
        with pytest.raises(phasegate.RunBusy):
            await runs.report(run_id, success(), by="Reviewer")
        (here / "signed").touch()
        decision = await runs.report(f"{run_id}/1/owner", success(), by="Reviewer")
        may_end.set()
        run = await runs.wait(run_id)
    assert (decision.accepted, decision.overruled) == (True, False)
    assert (run.state, [child.state for child in run.children]) == ("HALTED", ["COMPLETED", "HALTED"])


@pytest.mark.parametrize("how", ["root", "child", "through Temporal"])
@in_loop
async def test_a_cancel_ends_the_childs_attempt_and_its_workflow(server, how):
    machine, began, ended = tree(reviews("a")), asyncio.Event(), asyncio.Event()

    async def hangs(step):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    async with working(server, machine, handlers={"REVIEW.a": hangs}) as runs:
        run_id = await runs.start(machine)
        await began.wait()
        child = await workflow_of(server, f"{run_id}/1/a")
        await (child.cancel() if how == "through Temporal" else runs.cancel(run_id + "/1/a" * (how == "child"), "No."))
        run = await runs.wait(run_id)
        assert (ended.is_set(), await child.result()) == (True, "CANCELLED")
    assert (run.state, run.children[0].state) == ("CANCELLED" if how == "root" else "FAILED", "CANCELLED")


@in_loop
async def test_another_worker_takes_over_a_childs_step_with_its_checkpoint_and_a_retry_waits(server):
    machine, stuck, seen = tree(reviews("a"), retry={"waits": [1]}), asyncio.Event(), []

    async def hangs(step):
        step.save_checkpoint("row 40")
        stuck.set()
        await asyncio.Event().wait()

    def goes_on(step):
        seen.append((step.attempt, step.interrupted, step.checkpoint))
        return success() if step.attempt > 1 else "No report."

    async with working(server, machine, handlers={"REVIEW.a": hangs}) as runs:
        run_id = await runs.start(machine)
        await stuck.wait()
    async with working(server, machine, handlers={"REVIEW.a": goes_on}) as runs:
        run = await runs.wait(run_id)
    assert (run.state, seen) == ("COMPLETED", [(1, True, "row 40"), (2, False, "row 40")])
    rejected, began = run.children[0].trail[-3:-1]
    assert began.at >= rejected.at + rejected.wait


@in_loop
async def test_a_terminated_child_workflow_is_started_again_at_its_next_step(server):
    story = STORY | {"states": STORY["states"] | {"WORK": STORY["states"]["WORK"] | {"manual": True}}}
    machine = tree({"machine": story})
    async with working(server, machine, handlers={"REVIEW.TEST": lambda step: success()}) as runs:
        run = await runs.wait(await runs.start(machine))
        await (await workflow_of(server, run.children[0].id)).terminate()
        await runs.report(run.id, success(), by="Reviewer")
        assert (await runs.wait(run.id)).state == "COMPLETED"


@in_loop
async def test_a_mended_machine_reaches_a_child_through_its_root_only(server):
    broken, mended = (tree({"parallel": {"a": {"run": command}}}) for command in ("exit 127", "true"))
    async with working(server, broken, mended) as runs:
        run = await runs.wait(await runs.start(broken))
        with pytest.raises(phasegate.InvalidArgument, match="Give the mended machine to the root"):
            await runs.resume(f"{run.id}/1/a", "Mended.", machine=mended.delegations["REVIEW"].machines["a"])
        await runs.resume(run.id, "Mended.", machine=mended)
        after = await runs.wait(run.id)
    assert (run.state, after.state, len(after.children)) == ("HALTED", "COMPLETED", 1)


@in_loop
async def test_a_tree_that_outgrows_its_workflow_halts_and_says_why(server):
    machine = tree(pages(jobs=1))
    async with working(
        server, machine, handlers={"REVIEW": lambda step: success(data={"text": "x" * 200_000})}
    ) as runs:
        run = await runs.wait(await runs.start(machine, inputs={"pages": list(range(12))}))
    assert (run.state, run.children[-1].state) == ("HALTED", "HALTED")
    assert "the limit on Temporal" in run.children[-1].error.message


@in_loop
async def test_a_roots_id_wins_over_a_childs(server):
    machine, name = tree(reviews("a")), new_id()
    async with working(server, machine) as runs:
        await runs.start(machine, id=name, goal="First")
        await runs.start(machine, id=f"{name}/1/a", goal="Second")
        found = [await runs.wait(run_id) for run_id in (f"{name}/1/a", f"{name}/1/a/1/a")]
    assert [(run.goal, run.name) for run in found] == [("Second", None), ("Second", "a")]


@pytest.mark.parametrize("nested", [False, True])
@in_loop
async def test_a_join_whose_worker_is_lost_is_checked_by_another(server, nested):
    inner = {"name": "inner", "states": {"CHECK": {"parallel": {"a": {"run": "true"}}, "on": ENDS}}}
    machine, path = (tree({"machine": inner}), "REVIEW.CHECK") if nested else (phasegate.load_machine(inner), "CHECK")
    stuck = asyncio.Event()

    async def hangs(step, outcome):
        stuck.set()
        await asyncio.Event().wait()

    async with working(server, machine, checks={path: hangs}) as runs:
        run_id = await runs.start(machine)
        await stuck.wait()
    async with working(server, machine, checks={path: lambda step, outcome: None}) as runs:
        run = await runs.wait(run_id)
    joining = run.children[0] if nested else run
    assert (run.state, joining.metrics.retries, len(joining.children)) == ("COMPLETED", 1, 1)


@in_loop
async def test_children_whose_data_are_too_much_to_join_halt_the_run(server):
    machine = tree(pages())
    async with working(
        server, machine, handlers={"REVIEW": lambda step: success(data={"text": "x" * 150_000})}
    ) as runs:
        run = await runs.wait(await runs.start(machine, inputs={"pages": [1, 2]}))
    assert (run.state, "256 KiB on Temporal" in run.error.message) == ("HALTED", True)


@in_loop
async def test_orders_that_pass_temporals_limit_for_one_request_go_in_several(server):
    machine, inputs = tree(pages(jobs=8, run="true")), {"pages": list(range(8)), "notes": "x" * 600_000}
    async with working(server, machine) as runs:
        run = await runs.wait(await runs.start(machine, inputs=inputs))
    assert (run.state, len(run.children)) == ("COMPLETED", 8)


@in_loop
async def test_the_roots_time_limit_binds_its_children(server):
    machine = tree(reviews("a", "b", jobs=1), limits={"time": 1})
    async with working(server, machine, handlers=dict.fromkeys(["REVIEW.a", "REVIEW.b"], _slow)) as runs:
        run = await runs.wait(await runs.start(machine))
    assert (run.error.error_code, [child.name for child in run.children]) == ("time-limit", ["a"])


async def _slow(step):
    await asyncio.sleep(1.1)
    return success()


def test_cancelling_the_root_leaves_no_childs_command_running(team, here):
    branches = {name: {"run": f"echo $$ > {name}.pid; exec sleep 100"} for name in "ab"}
    team.write({"name": "review", "states": {"REVIEW": {"parallel": branches, "on": ENDS}}})
    team.hire()
    running, commands = team.begin(), [pid_in(here / f"{name}.pid") for name in "ab"]
    assert team("cancel", team.id, "--note", "Enough.").returncode == 0
    running.wait(60)
    assert not any(map(is_alive, commands))


@in_loop
async def test_a_run_keeps_the_rules_that_it_was_started_with(server):
    machine, inputs = phasegate.load_machine(single(each="inputs.q", need=1, keep_going=True, jobs=1)), {"q": [0] * 5}
    client, old_id = await temporal.connect(server.address), new_id()
    async with working(server, machine, handlers=lambda step: failure()) as runs:
        # A start that names no version, as those in stored histories do.
        saved = pack(Saved(old_id, machine.text, Assignment("", inputs=inputs), [], handled=("WORK",)))
        await client.start_workflow("phasegate", saved, id=f"phasegate:{old_id}", task_queue=runs._task_queue)
        old, new = await runs.wait(old_id), await runs.wait(await runs.start(machine, inputs=inputs))
    assert (len(old.children), len(new.children)) == (3, 5)
    assert ({entry.rules for entry in old.trail}, new.trail[0].rules) == ({None}, 3)
