"""The morning's table and figures, against git and the trail."""

import html
import json
import re

import pytest
from markdown_it import MarkdownIt

from phasegate import Run, drive
from phasegate.runtime.view import entries_of_tree
from phasegate.testing import FakeClock
from phasegate.views.advice import Commands
from phasegate.views.names import name_of
from phasegate.views.page import page
from phasegate.views.report.build import report_of
from phasegate.views.report.markdown import markdown

from backlogs import child, commands, night, statuses, step_of, work
from repositories import git, write
from support import cli, play, sample, standard

MARKUP = "a | b \\| `c` ``` <img src=x> [d](http://e.test) ![f](g) @someone fixes #12 **h**\n# i"


def words(text):
    return " ".join(text.split())


def test_a_night_is_told_the_same_everywhere(project, store):
    run = night("A", "B", "C", "D C", store=store, jobs=3, states={"WORK": {"protect": ["/.gitignore"]}})
    folder = step_of(run, "A").cwd
    work(run, "A", {".gitignore": ""}, summary=f"In {folder}/x: {MARKUP}")
    work(run, "A", {".gitignore": ".env\nbuild/\n", "list.txt": "one\nA\n", "build/out": "x"})
    work(run, "B", {"list.txt": "one\nB\n"})
    work(run, "B", {"list.txt": "one\nA\nB\n", "b.txt": "1\n2\n"})
    work(run, "C", {"c.txt": "c\n"}, "MISSING")
    child(run, "C").resume("Not now.", skip=True)
    report = report_of(commands(run), Commands(run.id))

    a, b = git(project, "log", "--reverse", "--format=%h", "--abbrev=7", "main..phasegate/night").split()
    assert [line.cells[:4] for line in report.lines] == [
        ("A", "done", a, "+1 -1, 1 file"),
        ("B", "done", b, "+3 -0, 2 files"),
        ("C", "skipped", "-", "+1 -0, 1 file"),
        ("D", "skipped", "-", "-"),
    ]
    assert [(each.kind, each.whose) for each in report.remarks] == [
        ("Overruled", "A"),
        ("Left out", "A"),
        ("Conflict", "B"),
        ("Skipped", "C"),
        ("Skipped", "D"),
    ]
    steps = sum(bool(entry.steps) for entry in entries_of_tree(run))
    figures = json.loads(cli("status", "night", "--json").stdout)["metrics"]
    assert (figures["steps"], figures["overruled"], figures["tasks_done"]) == (steps, 1, 2)
    assert report.total.startswith(f"2 done, 0 stopped, 2 skipped, 0 left. {steps} steps, 1 overruled")

    cli("view", "night", "-o", "../night.md")
    written = (project.parent / "night.md").read_text()
    drawn = MarkdownIt("commonmark").enable("table").render(written)
    pages = [html.unescape(re.sub("<[^>]*>", " ", each)) for each in (drawn, page(run, Commands(run.id)))]
    for shown in map(words, [cli("status", "night").stdout, *pages]):
        for part in (*(" ".join(line.cells) for line in report.lines), report.total, words(MARKUP)):
            assert part in shown
        assert " merge phasegate/night" in shown
        assert "Not now. " in shown
        assert "Its unfinished work is kept in refs/phasegate/night/tasks/C" in shown
    assert cli("status", "night").stdout.count("Not now.") == 1
    assert (str(project.parent) in written, "In ./x" in written) == (False, True)
    assert not re.search("@|#12|<img|<a ", re.sub("(?s)<code>.*?</code>", "", drawn))


def test_a_rename_is_counted_as_git_counts_it(project, store):
    run = night("A", store=store, states={"DONE": {"manual": True}})
    git(step_of(run, "A").cwd, "mv", "list.txt", "moved.txt")
    work(run, "A", {"new.txt": "1\n2\n"})
    waiting = report_of(run, None).lines[0].change
    cli("approve", "night/A")
    assert git(project, "diff", "--shortstat", "main", "phasegate/night").strip() == "2 files changed, 2 insertions(+)"
    assert [waiting, report_of(Run.open(store, "night"), None).lines[0].change] == ["+2 -0, 2 files"] * 2
    assert words(cli("diff", "night", "--stat").stdout) == "+0 -0 list.txt => moved.txt +2 -0 new.txt 2 files changed."


def test_an_edit_before_an_approval_is_not_overruled(project, store):
    run = night("A", store=store, states={"DONE": {"manual": True}})
    work(run, "A", {"a.txt": "a\n"})
    write(step_of(run, "A").cwd, {"a.txt": "mine\n"})
    run.report(sample("SUCCESS"), step_id=step_of(run, "A").id, by="A reviewer")
    report = report_of(commands(run), None)
    assert [(each.kind, each.whose, "a.txt" in each.text) for each in report.remarks] == [
        ("Edited before approval", "A", True)
    ]
    assert (run.metrics.overruled, "overruled" in report.total) == (0, False)


def test_each_fresh_start_is_told_with_its_own_ref(project, store):
    run = night("A", store=store)
    for note in ("First", "Second"):
        work(run, "A", {"a.txt": note}, "MISSING")
        child(run, "A").resume(note, fresh=True)
    work(run, "A", {"b.txt": "b\n"})
    told = re.findall(r"Started afresh.* (\w+)`\n.*kept in (\S+)`", markdown(run))
    assert [(note, git(project, "show", f"{ref}:a.txt")) for note, ref in told] == [("First",) * 2, ("Second",) * 2]


def test_the_page_lists_the_tasks_as_the_table_does(project, store):
    run = night("A", "B", "C", store=store, jobs=1)
    cli("resume", "night/B", "--skip", "--note", "Not needed.")
    run = Run.open(store, "night")
    work(run, "A", {"a.txt": "a\n"})
    work(run, "C", {"c.txt": "c\n"})
    drawn = page(run, Commands(run.id))
    folds = re.findall(r'(?s)"said"><b>(\w)</b>.*?"badge [^"]*">(\w+)<', drawn.partition('id="children"')[2])
    assert folds == [("A", "done"), ("B", "skipped"), ("C", "done")]
    assert "<p>Read what came of it below, and look over the skipped tasks.</p>" in drawn
    assert re.search(r"Skipped.*`B`.*not started\. Note: Not needed\.", markdown(run))


def test_a_task_that_waits_in_done_is_not_done_and_a_cancel_leaves_nothing_to_do(project, store):
    run = night("A", "B A", store=store, states={"DONE": {"manual": True}})
    work(run, "A", {"a.txt": "a\n"})
    assert "A needs approval - +1 -0, 1 file" in words(cli("status", "night").stdout)
    run.cancel("Wrong plan.")
    said = words(cli("status", "night").stdout)
    for part in ("A cancelled -", "B not started -", "0 done, 2 not done.", "A's unfinished work is kept in"):
        assert part in said
    assert (said.count("Wrong plan."), "left" in said) == (1, False)


def test_a_cancel_keeps_which_tasks_were_done_whatever_their_order(project, store):
    run = night("A", "B", "C A", store=store, jobs=2)
    work(run, "A", {}, "MISSING")
    work(run, "B", {"b.txt": "b\n"})
    run.cancel("Enough.")
    assert statuses(Run.open(store, "night")) == "A:skipped B:done C:pending"
    assert [line.result for line in report_of(run, None).lines] == ["cancelled", "done", "not started"]


def test_a_run_with_no_backlog_has_a_line_for_each_task(project):
    run = Run.start(standard(WORK={"must_change": True}), tasks=[MARKUP.replace("\n", " "), "Two", "Three"])
    play(run, "SUCCESS")
    write(project, {"a.txt": "a\nb\n"})
    run.report(sample("SUCCESS"), cost=0.5)
    play(run, "SUCCESS", "SUCCESS")
    run.report(sample("PARTIAL"), cost=0.25)
    rows = re.findall("(?s)<tr>(.*?)</tr>", MarkdownIt("commonmark").enable("table").render(markdown(run)))[1:]
    cells = [[re.sub("</?code>", "", cell) for cell in re.findall("<td>(.*?)</td>", row)] for row in rows]
    assert [row[:5] for row in cells] == [
        ["1", "done", "-", "+2 -0, 1 file", "at least $0.50"],
        ["2", "unfinished", "-", "none", "$0.25"],
        ["3", "pending", "-", "-", "-"],
    ]
    assert html.unescape(cells[0][6]).startswith(MARKUP[:60])


def test_the_markdown_of_a_run_that_was_moved_names_neither_folder(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    run = Run.start(standard(), goal=f"Compare {old}/a with {new}/b", cwd=old)
    old.rename(new)
    run.resume("It was moved.", cwd=new)
    assert "Goal: `Compare ./a with ./b`" in markdown(run)


def test_working_time_leaves_out_a_person_and_the_time_with_no_driver(store):
    clock = FakeClock()
    run = Run.start(standard(DONE={"manual": True}), goal="Work", clock=clock, store=store)

    def killed(step):
        raise KeyboardInterrupt

    def working(step):
        clock.advance(10)
        return sample("SUCCESS")

    clock.advance(1_000)
    with pytest.raises(KeyboardInterrupt):
        drive(run, {"INIT": working, "WORK": killed, "TEST": working})
    clock.advance(1_000)
    drive(run, working)
    clock.advance(1_000)
    run.report(sample("SUCCESS"), by="A reviewer")
    assert (run.state, run.metrics.time_worked) == ("COMPLETED", {"INIT": 10, "WORK": 10, "TEST": 10})


def test_children_count_once_and_have_names_and_a_reviewer_is_heard(store):
    run = Run.start(standard(TEST={"parallel": {"style": {}, "security": {}}}), goal="Work", id="r", store=store)
    play(run, "SUCCESS", "SUCCESS")
    run.report(sample("SUCCESS"), cost=1)
    run.report(sample("FAILURE", blocking_issues=["The key is logged."]), cost=2)
    metrics = run.metrics
    assert (metrics.steps, metrics.cost, metrics.success_rate) == (4, 3, 0.75)
    assert list(metrics.by_state) == ["INIT", "WORK", "TEST.style", "TEST.security"]
    assert [name_of(each.id, run) for each in run.children] == ["TEST > style", "TEST > security"]
    assert "TEST > security | The key is logged." in words(cli("status", "r").stdout)
