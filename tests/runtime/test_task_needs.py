"""Tasks with ids and needs, in a machine with no backlog."""

import json
import sqlite3

import pytest

from phasegate import InvalidArgument, Run, Store, load_machine
from phasegate.runtime.replay import replay
from phasegate.testing import success

STANDARD = load_machine("standard")
TASKS = [{"text": "pages", "id": "web", "needs": ["db"]}, "docs", {"text": "tables", "id": "db"}]
IN_ORDER = [("docs", "2", ()), ("tables", "db", ()), ("pages", "web", ("db",))]


def listed(run):
    return [(task.text, task.id, task.needs) for task in run.tasks]


def test_the_next_task_is_the_first_listed_whose_needs_are_done():
    run, done = Run.start(STANDARD, tasks=TASKS), []
    while step := run.step:
        done += [step.task] * (step.state == "WORK")
        run.report(success())
    assert done == ["docs", "tables", "pages"]
    assert listed(run) == IN_ORDER


def test_ids_and_needs_last_through_a_snapshot():
    snapshot = json.loads(json.dumps(Run.start(STANDARD, tasks=TASKS).snapshot()))
    assert listed(Run.restore(STANDARD, snapshot)) == IN_ORDER


def test_a_plain_task_is_stored_as_its_text():
    assert Run.start(STANDARD, tasks=["a", {"text": "b", "id": 2}]).snapshot()["tasks"] == ["a", "b"]


def test_the_store_keeps_needs_and_its_hashes_cover_them(tmp_path):
    with Store(tmp_path / "runs.db") as store:
        Run.start(STANDARD, tasks=TASKS, id="r", store=store)
        assert listed(Run.open(store, "r")) == IN_ORDER
        assert replay(store, "r").finding is None
    connection = sqlite3.connect(tmp_path / "runs.db")
    with connection:
        connection.execute("""UPDATE tasks SET task = '{"text":"pages","id":"web"}' WHERE number = 3""")
    connection.close()
    with Store(tmp_path / "runs.db") as store:
        assert replay(store, "r").finding.kind == "damage"


def test_a_cycle_is_refused_at_the_start():
    with pytest.raises(InvalidArgument, match="task 'a' needs 'a'"):
        Run.start(STANDARD, tasks=[{"text": "x", "id": "a", "needs": ["a"]}])
