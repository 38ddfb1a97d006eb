"""The two examples of child runs, with their stand-in agents and real commands."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from phasegate import Run, Store

from support import ROOT, cli

ENV = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


@pytest.fixture
def completed(here):
    def run(name):
        shutil.copytree(ROOT / "docs" / "examples" / name, here, dirs_exist_ok=True)
        subprocess.run(["git", "init", "-q"], check=True)
        assert "Warning" not in cli("check").stdout
        done = cli("run", "--goal", "The goal", "--id", name, env=ENV)
        assert done.returncode == 0, done.stdout + done.stderr
        assert cli("replay", name).returncode == 0
        return Run.open(store, name)

    with Store(here / ".phasegate" / "runs.db") as store:
        yield run


def test_the_author_hears_both_complaints_and_three_new_reviews_pass(completed):
    run = completed("three-reviewers")
    assert [(child.name, child.state) for child in run.children] == [
        *[("security", "FAILED"), ("clarity", "FAILED"), ("tests", "COMPLETED")],
        *[("security", "COMPLETED"), ("clarity", "COMPLETED"), ("tests", "COMPLETED")],
    ]


def test_each_epic_plans_and_does_its_own_stories(completed, here):
    run = completed("epics")
    assert {epic.goal: [story.goal for story in epic.children] for epic in run.children} == {
        "Ordering": ["Baskets", "Payment"],
        "After the sale": ["Delivery", "Returns"],
    }
    returns = run.children[1].children[1]
    assert [entry.code for entry in returns.trail if entry.source == "TEST" and entry.code] == ["FAILURE", "SUCCESS"]
    assert (here / "handbook" / "returns.md").read_text().startswith("# Returns")
