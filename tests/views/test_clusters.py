"""Pictures of machines whose states are done by children."""

import re

import pytest

from phasegate import diagram, load_machine
from phasegate.testing import simulate, success

from support import ROOT

EXAMPLES = ROOT / "docs" / "examples"


def example(name):
    return load_machine(EXAMPLES / name / "phasegate.yaml")


def arrows(text):
    return set(re.findall(r'^ *(\w+) [-=.]+>(?:\|"(.*)"\|)? (\w+)$', text, re.MULTILINE))


def test_branches_stand_between_a_fork_and_a_join():
    text = diagram(example("three-reviewers"))
    branches = re.findall(r'(\w+)\("(?:security|clarity|tests)', text)
    assert len(branches) == 3
    assert arrows(text) >= {
        ("WORK", "SUCCESS", "REVIEW_fork"),
        *(("REVIEW_fork", "", branch) for branch in branches),
        *((branch, "", "REVIEW_join") for branch in branches),
        ("REVIEW_join", "SUCCESS", "COMPLETED"),
        ("REVIEW_join", "FAILURE", "WORK"),
        ("REVIEW_join", "child ESCALATED", "ESCALATED"),
        ("REVIEW_join", "child HALTED<br>unreviewed concern", "HALTED"),
    }


def test_a_nested_machine_is_a_cluster_that_names_the_limits_in_which_it_differs():
    text = diagram(example("epics"))
    assert re.findall(r'^( *)subgraph \w+\["(.*)"\]', text.replace("#46;", "."), re.MULTILINE) == [
        ("    ", "EPICS (machine epic, for each of PLAN.epics, 1 at a time)"),
        ("        ", "STORIES (machine story, for each of SPLIT.stories, 1 at a time, at most 10 steps)"),
    ]
    assert ("EPICS_c0_STORIES_c0_TEST", "FAILURE", "EPICS_c0_STORIES_c0_WORK") in arrows(text)


def test_a_runs_picture_adds_up_the_ways_of_its_children():
    stories = success(data={"stories": ["One", "Two"]})
    run = simulate(example("epics"), ["SUCCESS", stories, "SUCCESS", "SUCCESS", "SUCCESS", "FAILURE"])
    text = diagram(run.machine, run=run)
    assert ("EPICS_c0_STORIES_c0_WORK", "SUCCESS (2)", "EPICS_c0_STORIES_c0_TEST") in arrows(text)
    assert re.search(r'_c0_WORK\("[^"]*item 2', text)


def test_graphviz_keeps_the_branches_in_the_order_written():
    pytest.importorskip("pygraphviz")
    picture = diagram(example("three-reviewers"), format="svg")
    heights = {name: float(y) for y, name in re.findall(r'y="([-\d.]+)"[^>]*>(security|clarity|tests)<', picture)}
    assert sorted(heights, key=heights.get) == ["security", "clarity", "tests"]


def test_the_table_has_each_descendant_under_its_path():
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in diagram(example("epics"), format="table").split("\n")
    ]
    assert ["EPICS.STORIES.TEST", "COMPLETED", "WORK", "TEST", "TEST", "HALTED"] in rows
    assert ["EPICS.STORIES.\\*", "10 steps", "step-limit", "ESCALATED"] in rows
    assert ["EPICS", "machine epic, for each of PLAN.epics, 1 at a time"] in rows


@pytest.mark.parametrize("all_rules", [False, True])
def test_graphviz_draws_every_state_of_the_tree(all_rules):
    pytest.importorskip("pygraphviz")
    picture = diagram(example("epics"), format="svg", all_rules=all_rules)
    assert set(re.findall(r">([A-Z]+)</text>", picture)) >= {"PLAN", "EPICS", "SPLIT", "STORIES", "WORK", "TEST"}
