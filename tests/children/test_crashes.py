"""A tree of runs through kills, rivals and commits that fail."""

import sqlite3
from contextlib import closing

import pytest
from children.kills import survive
from children.trees import answer, pages, reviews, states, tree

from phasegate import Run, RunStopped, StoreError
from phasegate.execution.runners import in_thread
from phasegate.runtime.replay import replay
from phasegate.testing import success


def test_a_driver_killed_at_random_repeats_no_finished_child(tmp_path):
    assert survive(tmp_path, 12, seed=3)[0] >= 12


def test_rivals_that_answer_different_children_start_each_child_and_join_once(store):
    Run.start(tree(pages(jobs=4)), id="r", inputs={"pages": list(range(24))}, store=store)

    def answer_every_fourth(first):
        for number in range(first, 25, 4):
            while f"r/1/{number}" not in {child.id for child in Run.open(store, "r").children}:
                pass
            Run.open(store, f"r/1/{number}").report(success(), cost=1)

    for rival in [in_thread(lambda first=first: answer_every_fourth(first)) for first in range(1, 5)]:
        rival.result(60)
    run = Run.open(store, "r")
    assert (run.state, len(run.trail), run.metrics.cost, replay(store, "r").finding) == ("COMPLETED", 2, 24, None)


def test_a_child_that_is_resumed_while_its_join_is_checked_undoes_that_join(store):
    def resume_meanwhile(step, claim):
        if states(Run.open(store, "r"))["1/1"] == "FAILED":
            Run.open(store, "r/1/1").resume("Try again.")

    run = Run.start(
        tree(pages(need=1)), id="r", inputs={"pages": [1, 2]}, store=store, checks={"REVIEW": resume_meanwhile}
    )
    assert answer(run, "FSS") == ["1/1", "1/2", "1/1"]
    assert (run.state, run.trail[-1].outcome.data) == ("COMPLETED", {"items": [{}, {}]})


def test_a_stale_object_cannot_resume_a_child_whose_join_was_routed(store):
    run = Run.start(tree(reviews("a", "b")), id="r", store=store)
    answer(run, "F")
    stale = Run.open(store, "r/1/a")
    answer(run, "S")
    with pytest.raises(RunStopped, match="has gone on"):
        stale.resume("Try again.")


def test_a_change_to_several_runs_that_fails_midway_leaves_all_as_they_were(store):
    heard = []
    run = Run.start(tree(reviews("a", "b")), id="r", store=store, listeners=[heard.append])
    refuse = (
        "CREATE TRIGGER full BEFORE INSERT ON trail WHEN new.source = 'REVIEW' BEGIN SELECT raise(ABORT, 'full'); END"
    )
    with closing(sqlite3.connect(store.path, isolation_level=None)) as connection:
        connection.execute(refuse)
        with pytest.raises(StoreError):
            run.cancel("Enough.")
        assert (states(run), states(Run.open(store, "r")), len(heard)) == ({"1/a": "a", "1/b": "b"},) * 2 + (3,)
        connection.execute("DROP TRIGGER full")
    answer(run, "SS")
    assert (run.state, replay(store, "r").finding) == ("COMPLETED", None)
