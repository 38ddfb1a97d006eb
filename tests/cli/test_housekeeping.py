"""`list` and `prune`."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

import phasegate
from phasegate.runtime.driver import driving
from phasegate.testing import FakeClock

from support import cli, play, sample, single, standard

DAY = 86_400
BRANCHES = single(parallel={"left": {"run": "echo left"}, "right": {"run": "echo right"}})


def days_ago(days):
    clock = FakeClock()
    clock.advance(time.time() - days * DAY - clock.now())
    return clock


def rows_in(store):
    with closing(sqlite3.connect(store.path)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'machines'")
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in tables.fetchall()}


def test_list_shows_tasks_cost_and_the_reason_for_a_stop(store):
    run = phasegate.Run.start(standard(), id="night", tasks=["One", "Two", "Three"], store=store)
    for code in (*["SUCCESS"] * 4, "FAILURE"):
        run.report(sample(code), cost=0.25)
    phasegate.Run.start(standard(), id="new", store=store)
    stopped, new = json.loads(cli("list", "--json").stdout)
    assert (stopped["tasks_done"], stopped["tasks_total"], stopped["cost"]) == (1, 3, 1.25)
    assert stopped["reason"] == run.error.message.splitlines()[0]
    assert (new["tasks_total"], new["cost"], new["reason"]) == (0, None, None)
    line = cli("list").stdout.splitlines()[1]
    assert (line.split()[5:7], line.endswith(stopped["reason"])) == (["1/3", "$1.25"], True)


def test_a_trees_cost_is_listed_once_before_its_join_and_after(store):
    machine = phasegate.load_machine(single(parallel={"a": {}, "b": {}}))
    run = phasegate.Run.start(machine, store=store)
    for cost in (1.0, 2.0):
        run.report(sample("SUCCESS"), cost=1)
        assert [listed["cost"] for listed in json.loads(cli("list", "--json").stdout)] == [cost] == [run.metrics.cost]


def test_prune_lists_and_then_deletes_only_old_runs_that_are_over(store, here):
    def started(id, days):
        return phasegate.Run.start(phasegate.load_machine(BRANCHES), id=id, store=store, clock=days_ago(days))

    phasegate.drive(started("recent", 13))
    started("live", 30)
    play(phasegate.Run.start(standard(), id="failed", store=store, clock=days_ago(30)), "FAILURE")
    kept, files = rows_in(store), set((here / ".phasegate").rglob("*"))
    phasegate.drive(started("old", 15))
    started("cancelled", 15).cancel("Enough.")
    before = rows_in(store)

    listed = cli("prune", "--older-than", "14d").stdout.splitlines()
    assert [line.split()[0] for line in listed] == ["ID", "old", "cancelled", "Nothing"]
    assert rows_in(store) == before
    deleted = json.loads(cli("prune", "--older-than", "2w", "--yes", "--json").stdout)
    assert [(run["id"], run["deleted"]) for run in deleted] == [("old", True), ("cancelled", True)]
    assert (rows_in(store), set((here / ".phasegate").rglob("*"))) == (kept, files)
    assert phasegate.drive(started("old", 0)).state == "COMPLETED"
    assert [cli("replay", name).returncode for name in ("old", "recent")] == [0, 0]


def test_prune_keeps_a_run_whose_driver_has_not_left_and_goes_on_with_the_rest(store):
    held, other = (phasegate.Run.start(standard(), id=id, store=store) for id in ("held", "other"))
    other.cancel("Enough.")
    with driving(held):
        held.cancel("Enough.")
        pruned = cli("prune", "--older-than", "0s", "--yes")
    assert (pruned.returncode, "held was kept" in pruned.stderr) == (7, True)
    assert [run.id for run in store.runs()] == ["held"]


@pytest.mark.parametrize("age", ["14", "-1d"])
def test_an_age_needs_a_unit_and_pruning_makes_no_store(here, age):
    refused = cli("prune", "--older-than", age, "--yes")
    assert (refused.returncode, "such as 14d" in refused.stderr) == (5, True)
    assert (cli("prune", "--older-than", "1d", "--yes").returncode, list(here.iterdir())) == (0, [])


def test_a_run_with_no_goal_is_listed_by_its_count_of_tasks_and_the_first(here):
    with phasegate.Store(".phasegate/runs.db") as store:
        run = phasegate.Run.start(standard(), tasks=["Add the export", "Add the import"], store=store)
        play(run, *["SUCCESS"] * 4)
        phasegate.Run.start(standard(), tasks=["Mend it"], store=store)
    _, many, one = cli("list").stdout.splitlines()
    assert (many.endswith("  2 tasks: Add the export, ..."), one.endswith("  Mend it")) == (True, True)
