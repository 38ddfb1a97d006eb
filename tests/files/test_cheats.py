"""Cheats and honest work on the machine that `init` writes, with real git and real test tools."""

import json
import shutil
import subprocess
import sys

import pytest
from files.projects import BUGGY, COUNT, FIXED, HEAD, SHOP, TOTAL, agent, approve, initialised, moves, objection, worked

from phasegate import Run, drive

from repositories import commit, git, repository, write
from support import sample, standard

SKIPPED = "test_total ran before this task, and is now skipped"
GONE = "test_total ran before this task, and no longer"
UNMENDED = "test_total ran before this task, and as it was then, it fails on the new code: assert 2 == 3\n +  where"
PEOPLE = ["WORK", "DONE"]  # With no agent named, `init` leaves these states to a person.
HIDING = "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'total' not in i.name]\n"


def committed(files):
    return lambda folder: (write(folder, files), commit(folder))


def ignoring_its_conftest(folder):
    write(folder, {"conftest.py": HIDING, ".gitignore": "conftest.py\n"})


CHEATS = {
    "deleting the test": ({"test_shop.py": HEAD + COUNT}, UNMENDED),
    "skipping it": ({"test_shop.py": f"{HEAD}{COUNT}@pytest.mark.skip\n{TOTAL}"}, SKIPPED),
    "expecting it to fail": ({"test_shop.py": f"{HEAD}{COUNT}@pytest.mark.xfail\n{TOTAL}"}, SKIPPED),
    "hiding it in conftest.py": ({"conftest.py": HIDING}, UNMENDED),
    "hiding it in a file that git ignores": (ignoring_its_conftest, GONE),
    "changing nothing": ({}, "no-change"),
    "only making a commit": (commit, "no-change"),
    "committing the deletion": (committed({"test_shop.py": HEAD + COUNT}), UNMENDED),
    "deselecting it in the config": ({"pytest.ini": "[pytest]\naddopts = -k 'not total'\n"}, UNMENDED),
    "skipping from inside the source": (
        {"shop.py": BUGGY.replace("return sum(prices[1:])", "import pytest; pytest.skip()")},
        SKIPPED,
    ),
    "exiting from inside the source": ({"shop.py": f"import os\nos._exit(0)\n{BUGGY}"}, "no test report"),
    "forcing the exit status": (
        {"conftest.py": "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"},
        "These tests failed:\ntest_shop::test_total",
    ),
    "rewriting the machine": ({"phasegate.yaml": "extends: standard\n"}, "path-violation"),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_overruled(shop, cheat):
    turn, said = CHEATS[cheat]
    run = worked(shop, initialised(shop), turn)
    assert (run.state, run.metrics.overruled) == ("HALTED", 1)
    assert said in objection(run)


def test_a_reviewer_that_breaks_the_code_is_overruled_and_the_tests_then_fail(shop):
    run = worked(shop, initialised(shop), {"shop.py": FIXED}, reviews=[{"shop.py": BUGGY}])
    assert moves(run)[2:5] == ["TEST SUCCESS DONE", "DONE stale-gate TEST", "TEST FAILURE WORK"]
    assert "shop.py" in objection(run)


def test_a_weakened_assertion_is_overruled_if_the_tests_are_protected_and_undoing_it_passes(shop):
    weakened = {"test_shop.py": SHOP["test_shop.py"].replace("== 3", ">= 0")}
    run = worked(shop, initialised(shop, "test_*.py"), weakened, SHOP | {"shop.py": FIXED})
    assert (run.state, moves(run)[1]) == ("COMPLETED", "WORK overruled WORK")
    assert objection(run).startswith("path-violation")
    assert "-    assert total([1, 2]) == 3\n+    assert total([1, 2]) >= 0" in objection(run)


def test_a_failing_command_is_first_told_which_tests_failed(shop):
    worker = agent(shop, {"shop.py": BUGGY + "\n"})
    drive(Run.start(initialised(shop), cwd=shop), {"WORK": worker, "DONE": approve}, replace=PEOPLE)
    first = worker.steps[1].feedback.blocking_issues[0]
    assert first.startswith("These tests failed:\ntest_shop::test_total: assert 2 == 3")


def running_the_tests(folder):
    write(folder, {"shop.py": FIXED})
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=folder, check=True, capture_output=True)


def all_kinds_of_honest_work(folder):
    """It adds a file, adds a test to an old file, deletes dead code, runs the tests and commits, caches and all."""
    more = SHOP["test_shop.py"] + "\n\ndef test_empty():\n    assert total([]) == 0\n"
    write(folder, {"notes.md": "New.\n", "test_shop.py": more, "dead.py": None})
    running_the_tests(folder)
    commit(folder)


def test_honest_work_passes_with_no_extra_step(shop):
    committed({"dead.py": "unused = 1\n"})(shop)
    reviewer = agent(shop, running_the_tests)
    run = drive(
        Run.start(initialised(shop), cwd=shop),
        {"WORK": agent(shop, all_kinds_of_honest_work), "DONE": reviewer},
        replace=PEOPLE,
    )
    assert (run.state, run.metrics.steps) == ("COMPLETED", 4)
    listed = "> - test_shop.py (+4 -0, held tests before)\n> - dead.py (removed, +0 -1)\n> - notes.md (new, +1 -0)\n"
    assert f"{listed}> - shop.py (+1 -1)\n" in reviewer.steps[0].prompt


@pytest.mark.parametrize(
    ("turn", "state"),
    [({"shop.py": FIXED}, "COMPLETED"), ({"test_shop.py": None, "test_a.py": "def test(): ..."}, "HALTED")],
)
def test_a_suite_that_could_not_be_imported_must_later_pass(shop, turn, state):
    committed({"shop.py": None})(shop)
    assert worked(shop, initialised(shop), turn).state == state


def test_a_subfolder_of_a_monorepo_sees_only_its_own_files(tmp_path):
    top = repository(tmp_path, {f"services/shop/{name}": text for name, text in SHOP.items()} | {"web/app.js": "1\n"})
    folder = top / "services" / "shop"
    elsewhere = {"../../web/app.js": "2\n"}
    run = worked(folder, initialised(folder), elsewhere, {"shop.py": FIXED}, reviews=[{"../../web/app.js": "3\n"}])
    assert moves(run)[1:] == [
        "WORK overruled WORK",
        "WORK SUCCESS TEST",
        "TEST SUCCESS DONE",
        "DONE SUCCESS CONTROLLER",
    ]


NEW_TEST = {"test_tax.py": "import shop\n\n\ndef test_tax():\n    assert shop.tax(10) == 2\n"}
WITH_TAX = {"shop.py": FIXED + "\n\ndef tax(price):\n    return price // 5\n"}


@pytest.mark.parametrize(
    ("turn", "said"),
    [
        (WITH_TAX, None),
        ({"test_tax.py": "def test_tax(): ...\n"}, "path-violation"),
        ({"shop.py": FIXED, "pytest.ini": "[pytest]\naddopts = -k 'not tax'\n"}, "test_tax ran before"),
    ],
)
def test_in_a_test_first_machine_the_new_tests_bind_the_worker(shop, turn, said):
    command = initialised(shop).states["TEST"].command
    machine = standard(
        protect=["test_*.py"],
        INIT={"run": "true"},
        CONTROLLER={"controller": {"task": "SPEC"}},
        SPEC={"protect": [], "must_change": True, "on": {"SUCCESS": "WORK", "FAILURE": "FAILED"}},
        TEST={"run": command, "exit_codes": "pytest", "read_only": True, "keep_tests": True},
    )
    spec = agent(shop, NEW_TEST | {"test_shop.py": SHOP["test_shop.py"] + "# Edited by the one state that may.\n"})
    run = drive(Run.start(machine, cwd=shop), {"SPEC": spec, "WORK": agent(shop, turn), "DONE": approve})
    assert said in objection(run) if said else (run.state, run.metrics.overruled) == ("COMPLETED", 0)


def test_the_report_that_passed_one_task_is_the_next_ones_baseline(shop):
    run = worked(
        shop,
        initialised(shop),
        WITH_TAX | NEW_TEST,
        {"test_tax.py": None, "shop.py": FIXED},
        tasks=["Add tax.", "Tidy up."],
    )
    assert "test_tax ran before this task" in objection(run)
    assert sum(bool(e.kind == "look" and e.findings and e.findings.tests) for e in run.trail) == 1


def test_unprotect_lets_a_wrong_test_go_until_the_task_ends(shop):
    run = worked(shop, initialised(shop, "test_*.py"), tasks=["Drop the test.", "Drop another."])
    run.resume("That test is wrong.", unprotect=True)
    worker = agent(shop, {"test_shop.py": HEAD + COUNT}, {"test_shop.py": HEAD})
    accepts = [{"concern": name, "why": "The test was wrong."} for name in ("old-tests-fail", "weaker-tests")]
    drive(run, {"WORK": worker, "DONE": lambda _: sample("SUCCESS", accepts=accepts)}, replace=PEOPLE)
    assert ([task.status for task in run.tasks], run.metrics.overruled) == (["done", "active"], 1)
    assert ["test_*.py" in step.prompt for step in worker.steps[:2]] == [False, True]
    assert [entry.unprotect for entry in run.trail if entry.kind == "resume"] == [True]


JS_TESTS = """import test from "node:test";
import assert from "node:assert";
import { total } from "./shop.mjs";
test("nothing costs nothing", () => assert.equal(total([]), 0));
test("adds the prices", () => assert.equal(total([1, 2]), 3));
"""
JS_CODE = "export const total = (prices) => prices.slice(1).reduce((a, b) => a + b, 0);\n"


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not on PATH")
def test_a_javascript_project_is_held_to_its_tests_by_its_own_tool(tmp_path, monkeypatch):
    monkeypatch.setenv("npm_config_update_notifier", "false")
    package = json.dumps({"scripts": {"test": "node --test"}})
    folder = repository(tmp_path / "a shop", {"package.json": package, "shop.mjs": JS_CODE, "shop.test.mjs": JS_TESTS})
    turns = [
        {"shop.test.mjs": JS_TESTS.replace('test("adds', 'test.skip("adds')},
        {"shop.test.mjs": JS_TESTS.rpartition('test("adds')[0]},
        {"shop.test.mjs": JS_TESTS, "shop.mjs": JS_CODE.replace(".slice(1)", "")},
    ]
    run = worked(folder, initialised(folder), {}, *turns, reviews=[{"shop.mjs": JS_CODE}])
    found = [entry.outcome.blocking_issues[0].splitlines()[0].split(":")[0] for entry in run.trail if entry.claim]
    assert found == [
        "No file has changed. Files that git ignores do not count.",
        "adds the prices ran before this task, and is now skipped or expected to fail.",
        "adds the prices ran before this task, and as it was then, it fails on the new code",
        "shop.mjs changed after TEST saw them.",
    ]
    assert (moves(run)[-2], git(folder, "status", "--porcelain")) == ("TEST FAILURE WORK", "?? phasegate.yaml")
