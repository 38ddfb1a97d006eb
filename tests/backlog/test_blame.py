"""An agent is not blamed for a red base, a failure that the branch has too, or a dependency that was not installed."""

import json
import os
from pathlib import Path

import pytest

from phasegate import PhasegateError, Run, drive, load_machine

from backlogs import child, commands, files_on, name_of, night, statuses, step_of, task, work
from repositories import git, write
from support import cli, sample

SUITE = """
echo run >> "$RUNS"
sed 's|^+\\(.*\\)|<testcase classname="c" name="\\1"/>|
s|^-\\(.*\\)|<testcase classname="c" name="\\1"><failure/></testcase>|
1s|^|<s>|;$s|$|</s>|' tests > "$PHASEGATE_JUNIT"
! grep -q '^-' tests
"""
"""A test runner. In the file `tests`, `+name` is a test that passes, and `-name` one that fails."""

TEST = {"TEST": {"run": "sh suite.sh", "read_only": True, "keep_tests": True}}
INSTALL = """
rm -rf build; mkdir build
for d in $(cat needs); do [ $d != typo ] || exit 1; touch build/$d; done
test ! -e "$RUNS.down"
"""
INSTALLED = "for d in $(cat needs); do test -e build/$d; done"


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    return tmp_path / "runs"


def commit(project, files):
    write(project, files)
    git(project, "add", "-A")
    git(project, "-c", "user.name=You", "-c", "user.email=you@example.com", "commit", "-qm", "More")


def at_work(run):
    return [name_of(step) for step in commands(run).steps]


def warnings(run):
    return " ".join(entry.warning for entry in run.trail if entry.warning)


def test_a_git_that_is_too_old_is_refused_at_the_start(project, store, tmp_path, monkeypatch):
    write(tmp_path, {"bin/git": "#!/bin/sh\necho git version 2.37.1\n"})
    (tmp_path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    with pytest.raises(PhasegateError, match=r"needs git 2\.38 or later, and this is git version 2\.37\.1"):
        night("A", store=store)


def test_a_setup_that_fails_on_the_base_halts_before_any_task(project, store):
    run = commands(night("A", store=store, setup="echo no registry; false"))
    assert (run.state, statuses(run), "no registry" in run.error.message) == ("HALTED", "A:pending", True)


def test_a_red_base_is_said_at_once_and_its_one_task_that_stops_ends_the_night(project, store, runs):
    commit(project, {"suite.sh": SUITE, "tests": "+good\n-old\n"})
    states = {"INIT": {"run": "true"}, "WORK": {"run": 'echo "$PHASEGATE_TASK" >> "$RUNS.paid"'}}
    machine = {
        "extends": "standard",
        "backlog": {"verify": ["sh suite.sh"], "jobs": 3, "keep_going": True},
        "limits": {"failures": 1},
        "notify": 'cat >> "$RUNS.told"',
        "states": states | {"TEST": {"run": "true"}, "DONE": {"run": "true"}},
    }
    write(runs.parent, {"machine.json": json.dumps(machine)})
    said = cli("run", str(runs.parent / "machine.json"), "--task=a", "--task=b", "--task=c", "--id=night").stdout
    assert said.index("1 test failed: c::old") < said.index("It starts")
    assert said.count("The base is red") == 2
    assert "known_failures: true" in said
    told = json.loads(Path(f"{runs}.told").read_text().splitlines()[0])
    assert (told["event"], "c::old" in told["reason"], Path(f"{runs}.paid").read_text()) == ("red-base", True, "a\n")


@pytest.mark.parametrize("initial", ["INIT", "CONTROLLER"])
@pytest.mark.parametrize(("verify", "first"), [("test -e mended", ["A"]), ("true", ["A", "B", "C"])])
def test_on_a_red_base_one_task_runs_alone_until_it_has_mended_it(project, store, initial, verify, first):
    states = {
        "CONTROLLER": {"controller": {"task": "WORK", "finished": "COMPLETED"}},
        "WORK": {"on": {"SUCCESS": "CONTROLLER", "FAILURE": "FAILED"}},
    }
    if initial == "INIT":
        states["INIT"] = {"run": "true", "on": {"SUCCESS": "CONTROLLER", "FAILURE": "FAILED"}}
    machine = load_machine({"initial": initial, "states": states, "backlog": {"verify": verify, "jobs": 3}})
    run = Run.start(machine, tasks=[task(name) for name in "ABC"], id="night", store=store)
    assert at_work(run) == first
    assert ("The base is red" in step_of(run, "A").prompt) == (first == ["A"])
    work(run, "A", {"mended": ""})
    assert (at_work(run), "The base is red" in step_of(run, "B").prompt) == (["B", "C"], False)


@pytest.mark.parametrize(("gate", "keep_tests"), [("sh suite.sh", True), ("sh ./suite.sh", False)])
def test_known_failures_pass_the_gates_and_the_reviewer_is_told(project, store, runs, gate, keep_tests):
    commit(project, {"suite.sh": SUITE, "tests": "+good\n-old\n"})
    states = {"TEST": {"run": gate, "read_only": True, "keep_tests": keep_tests}, "DONE": {}}
    run = night("A", "B", store=store, verify="sh suite.sh", known_failures=True, jobs=2, states=states)
    assert (at_work(run), "c::old" in warnings(run)) == (["A", "B"], True)
    work(run, "A", {"a": ""})
    assert "1 known failure: c::old" in step_of(run, "A").prompt
    work(run, "A", {})
    child(run, "B").cancel("Not needed.")
    assert (files_on(project), "still fails 1 test: c::old" in cli("status", "night").stdout) == (["a"], True)


@pytest.mark.parametrize("states", [TEST, {}], ids=["TEST", "LAND"])
@pytest.mark.parametrize("tests", ["+good\n-old\n+last\n-new\n", "+good\n-old\n-last\n", "+good\n-old\n"])
def test_a_new_failure_or_an_absent_test_is_no_known_failure(project, store, runs, states, tests):
    commit(project, {"suite.sh": SUITE, "tests": "+good\n-old\n+last\n"})
    run = night("A", store=store, verify="sh suite.sh", known_failures=True, states=states)
    work(run, "A", {"tests": tests})
    failed = [entry.source for entry in child(run, "A").trail if entry.code == "FAILURE"]
    assert (failed, files_on(project)) == (["TEST" if states else "LAND"], [])


def test_a_test_that_one_task_has_mended_is_no_longer_a_known_failure(project, store, runs):
    commit(project, {"suite.sh": SUITE, "tests": "+good\n-old\n-older\n"})
    run = night("A", "B A", store=store, verify="sh suite.sh", known_failures=True)
    work(run, "A", {"tests": "+good\n+old\n-older\n"})
    work(run, "B", {"tests": "+good\n-old\n-older\n+new\n"})
    assert statuses(run) == "A:done B:active"


@pytest.mark.parametrize("verify", ["sh suite.sh && test -e linted", "sh suite.sh\ntest -e linted"])
def test_known_failures_do_not_excuse_a_command_of_several_programs(project, store, runs, verify):
    commit(project, {"suite.sh": SUITE, "tests": "+good\n-old\n"})
    run = night("A", store=store, verify=verify, known_failures=True)
    work(run, "A", {"a": ""})
    assert (files_on(project), "needs one program" in warnings(run)) == ([], True)


def test_a_check_after_known_failures_must_still_pass(project, store, runs):
    commit(project, {"suite.sh": SUITE, "tests": "+good\n-old\n"})
    run = night("A", store=store, verify=["sh suite.sh", "test ! -e lint"], known_failures=True)
    work(run, "A", {"lint": ""})
    assert files_on(project) == []


def test_a_task_costs_two_runs_of_the_suite_and_still_cannot_drop_a_test(project, store, runs):
    commit(project, {"suite.sh": SUITE, "tests": "+good\n+other\n"})
    run = night("A", "B A", "C B", store=store, verify="sh suite.sh", states=TEST)
    work(run, "A", {"a": ""})
    work(run, "B", {"b": ""})
    assert len(runs.read_text().split()) == 1 + 2 * 2
    work(run, "C", {"tests": "+other\n"})
    assert "c::good ran before this task" in step_of(run, "C").prompt


def installing(project, store, *tasks, **keys):
    commit(project, {"install.sh": INSTALL, "needs": "one\n"})
    states = {"TEST": {"run": INSTALLED, "read_only": True}}
    return night(*tasks, store=store, verify=INSTALLED, states=states, **{"setup": "sh install.sh needs"} | keys)


def test_setup_runs_again_after_a_merge(project, store, runs):
    run = installing(project, store, "A", "B", jobs=2)
    work(run, "A", {"needs": "one\ntwo\n", "list.txt": "a"})
    work(run, "B", {"list.txt": "b"})
    assert Path(step_of(run, "B").cwd, "build/two").exists()
    work(run, "B", {"list.txt": "ab"})
    assert run.state == "COMPLETED"


def test_what_setup_changes_in_tracked_files_before_a_gate_is_part_of_the_work(project, store):
    commit(project, {"package.json": "one", "deps.lock": "one"})
    run = night("A", store=store, setup="cat package.* > deps.lock; touch left", verify="cmp package.json deps.lock")
    work(run, "A", {"package.json": "two"})
    assert (run.state, files_on(project)) == ("COMPLETED", ["deps.lock", "package.json"])


def test_a_setup_that_the_work_broke_goes_back_to_the_worker(project, store, runs):
    run = installing(project, store, "A")
    work(run, "A", {"needs": "typo\n"})
    assert "`setup` fails with this work" in step_of(run, "A").prompt


def test_a_setup_that_is_down_before_a_gate_is_a_fault_and_runs_again_on_resuming(project, store, runs):
    run = installing(project, store, "A")
    step_of(run, "A")
    Path(f"{runs}.down").touch()
    work(run, "A", {"needs": "two\n"})
    assert (run.state, child(run, "A").error.error_code) == ("HALTED", "retries-exhausted")
    Path(f"{runs}.down").unlink()
    run.resume("The registry is back.")
    assert commands(run).state == "COMPLETED"


def test_a_backlog_warns_of_an_agent_that_states_no_cost(project, store):
    run = drive(night("A", store=store, limits={"cost": 1}), {"WORK": lambda step: sample("SUCCESS")})
    assert "reported no cost" in warnings(run)
