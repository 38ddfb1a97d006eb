"""A run that an earlier release began can go on. This needs no server."""

import json
from pathlib import Path

import pytest
from temporal.harness import in_loop
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from phasegate.adapters.temporal import RunWorkflow
from phasegate.adapters.temporal.child_workflow import ChildWorkflow

RECORDED = Path(__file__).with_name("history.json")
TREE = sorted(Path(__file__).with_name("format-2").glob("*.json"))
"""A root's history, and then those of its child workflows."""


def history():
    return WorkflowHistory.from_json("phasegate:recorded", RECORDED.read_text())


@in_loop
async def test_the_committed_history_replays():
    assert (await Replayer(workflows=[RunWorkflow]).replay_workflow(history())).replay_failure is None


@in_loop
async def test_the_same_history_does_not_replay_with_other_limits():
    changed = history()
    (given,) = changed.events[0].workflow_execution_started_event_attributes.input.payloads
    saved = json.loads(given.data)
    saved["machine"] = json.dumps(json.loads(saved["machine"]) | {"limits": {"failures": 2}})
    given.data = json.dumps(saved).encode()
    with pytest.raises(NondeterminismError):
        await Replayer(workflows=[RunWorkflow]).replay_workflow(changed)


@pytest.mark.parametrize("path", TREE, ids=lambda path: path.stem)
@in_loop
async def test_each_committed_history_of_a_tree_replays(path):
    recorded = WorkflowHistory.from_json("phasegate:tree", path.read_text())
    assert (await Replayer(workflows=[RunWorkflow, ChildWorkflow]).replay_workflow(recorded)).replay_failure is None


@in_loop
async def test_the_roots_history_does_not_replay_with_other_jobs():
    changed = WorkflowHistory.from_json("phasegate:tree", TREE[0].read_text())
    (given,) = changed.events[0].workflow_execution_started_event_attributes.input.payloads
    saved = json.loads(given.data)
    machine = json.loads(saved["machine"])
    machine["states"]["REVIEW"]["jobs"] = 1
    given.data = json.dumps(saved | {"machine": json.dumps(machine)}).encode()
    with pytest.raises(NondeterminismError):
        await Replayer(workflows=[RunWorkflow]).replay_workflow(changed)
