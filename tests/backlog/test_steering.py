"""Notes, `list`, the run page and `prune`, on a backlog."""

import json
import shutil
from pathlib import Path

import phasegate
from phasegate.runtime.backlog_view import clone_folder_of, kept_ref_of
from phasegate.runtime.view import logs_of
from phasegate.views.advice import Commands
from phasegate.views.drawing.journeys import journey_of
from phasegate.views.page import page

from backlogs import child, night, step_of, subjects, work, worktrees
from repositories import git, write
from support import cli, sample


def test_a_note_reaches_one_task_or_all_of_them_even_those_not_started(store):
    run = night("a", "b", "c", store=store, jobs=2)
    step_of(run, "a")
    assert [cli("note", *given).returncode for given in (("night/a", "For a."), ("night", "For all."))] == [0, 0]
    run = phasegate.Run.open(store, "night")
    assert [step_of(run, name).notes for name in "ab"] == [("For all.", "For a."), ("For all.",)]
    work(run, "a", {"a": ""})
    assert step_of(run, "c").notes == ("For all.",)


def test_list_the_page_and_the_diagram_say_where_each_task_stands(store):
    run = night("a", "b", "c b", "d", store=store, jobs=2)
    for name, code in (("a", "SUCCESS"), ("b", "FAILURE")):
        step = step_of(run, name)
        write(step.cwd, {name: f"Written by {name}.\n"})
        run.report(sample(code), step_id=step.id, cost=0.5)
    step_of(run, "d")
    [listed] = json.loads(cli("list", "--json").stdout)
    assert (listed["tasks_done"], listed["tasks_total"], listed["cost"]) == (1, 4, 1.0)
    assert listed["reason"].startswith("night/b: WORK reported FAILURE")
    assert journey_of(run.machine, run).who == {"FAILED": "task b", "WORK": "task d"}
    html = page(run, Commands(run.id))
    assert all(text in html for text in ("+Written by a.", "+Written by b.", "Do c", "phasegate resume night/b"))
    run.cancel("Enough.")
    assert json.loads(cli("list", "--json").stdout)[0]["cost"] == run.metrics.cost == 1.0
    assert " merge phasegate/night" in page(run, Commands(run.id))


def test_prune_leaves_the_branch_and_the_work_that_did_not_land(store, project):
    run = night("a", "b", store=store, jobs=2)
    work(run, "a", {"a": "landed"})
    work(run, "b", {"b": "unfinished"}, "FAILURE")
    run.cancel("Enough.")
    kept, logs = kept_ref_of(child(run, "b")), logs_of(run)
    assert cli("prune", "--older-than", "0s", "--yes").returncode == 0
    assert (store.runs(), worktrees(project), logs.exists()) == ([], [], False)
    assert (subjects(project), git(project, "show", f"{kept}:b").strip()) == (["Do a"], "unfinished")
    git(project, "fsck", "--strict")


def test_prune_moves_out_the_ignored_files_that_have_no_other_copy(store, project):
    run = night("a", "b", store=store)
    work(run, "a", {".gitignore": "*.csv\n", "prices.csv": "5 euros"})
    work(run, "b", {"b": ""})
    logs = logs_of(run)
    pruned = cli("prune", "--older-than", "0s", "--yes")
    assert (pruned.returncode, store.runs(), logs.exists()) == (0, [], False)
    named = Path(pruned.stderr.strip().partition(" are now in ")[2])
    assert [file.read_text() for file in named.rglob("prices.csv")] == ["5 euros"]


def test_prune_keeps_a_run_whose_unlanded_work_no_ref_can_hold(store, project):
    run = night("a", store=store)
    work(run, "a", {"a": "unfinished"}, "FAILURE")
    unfinished = clone_folder_of(child(run, "a")) / "a"
    shutil.rmtree(project / ".git")
    run.cancel("Enough.")
    refused = cli("prune", "--older-than", "0s", "--yes")
    assert (refused.returncode != 0, "night was kept" in refused.stderr) == (True, True)
    assert (unfinished.read_text(), len(store.runs())) == ("unfinished", 1)
