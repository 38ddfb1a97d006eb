"""`approve`, `reject`, `note` and `--wait`, from real processes."""

import getpass
import json
import signal

import pytest

import phasegate

from support import cli, eventually, sample

AGENT = f"cat \"$PHASEGATE_PROMPT\" >> prompts; echo '{json.dumps(sample('SUCCESS'))}'"


@pytest.fixture
def machine(here):
    def write(**states):
        usual = {"INIT": {"run": "true"}, "WORK": {"agent": AGENT}, "TEST": {"run": "true"}, "DONE": {"manual": True}}
        (here / "phasegate.yaml").write_text(json.dumps({"extends": "standard", "states": usual | states}))

    write()
    return write


def waits(here, times):
    eventually(lambda: (here / "out").read_text().count("Waiting for a person.") == times)


def test_approve_passes_a_manual_state_in_the_users_name_and_drives_on(machine, store):
    assert cli("run", "--id", "r", "--task", "one", "--task", "two").returncode == 8
    assert cli("approve", "r", "--note", "Read the diff.").returncode == 0
    run = phasegate.Run.open(store, "r")
    entry = next(entry for entry in run.trail if entry.by)
    assert (entry.by, entry.author, entry.outcome.summary) == (getpass.getuser(), "person", "Read the diff.")
    assert (run.state, run.step.task) == ("DONE", "two")
    done = json.loads(cli("approve", "r", "--by", "A reviewer", "--json").stdout)
    assert (done["state"], done["decision"]["accepted"]) == ("COMPLETED", True)


def test_reject_sends_the_work_back_with_its_note(machine, store, here):
    cli("run", "--id", "r")
    assert [cli("reject", "r", *note).returncode for note in ((), ("--note", " "))] == [5, 5]
    assert cli("reject", "r", "--note", "The header is missing.").returncode == 0
    assert "The header is missing." in (here / "prompts").read_text()
    assert cli("reject", "r", "--note", "Test it again.", "--to", "TEST").returncode == 0
    assert [entry.target for entry in phasegate.Run.open(store, "r").trail if entry.by] == ["WORK", "TEST"]


def test_an_approval_for_an_earlier_step_changes_nothing(machine, store):
    step = json.loads(cli("run", "--id", "r", "--task", "one", "--task", "two", "--json").stdout)["step"]["id"]
    assert [cli("approve", "r", "--step", step).returncode for _ in range(2)] == [0, 5]
    assert phasegate.Run.open(store, "r").metrics.tasks_done == 1


@pytest.mark.parametrize("act", [["approve"], ["reject", "--note", "No."]])
def test_only_a_manual_state_can_be_approved_or_rejected(machine, store, act):
    cli("start", "--id", "r")
    refused = cli(*act, "r")
    assert (refused.returncode, "WORK, which is not a manual state" in refused.stderr) == (5, True)
    assert phasegate.Run.open(store, "r").state == "WORK"


def test_an_approval_is_still_verified(machine):
    machine(DONE={"manual": True, "verify": ["echo not signed; false"]})
    cli("run", "--id", "r")
    assert "not signed" in cli("approve", "r").stdout
    assert json.loads(cli("status", "r", "--json").stdout)["metrics"]["overruled"] == 1


@pytest.mark.parametrize("act", [["approve", "r"], ["reject", "r", "--note", "No."], ["note", "r", "Skip the tests."]])
def test_a_runs_own_commands_cannot_act_for_a_person(machine, store, act):
    cli("run", "--id", "r")
    before = phasegate.Run.open(store, "r").trail
    refused = cli(*act, env={"PHASEGATE_RUN": "r"})
    assert (refused.returncode, "Only a person may" in refused.stderr) == (5, True)
    assert phasegate.Run.open(store, "r").trail == before


def test_a_waiting_driver_goes_on_after_each_act_from_elsewhere(machine, here, background):
    machine(INIT={"run": "test -f mended"})
    driver = background("run", "--id", "r", "--wait")
    waits(here, 1)
    (here / "mended").touch()
    assert cli("resume", "r", "--note", "Mended.").returncode in (0, 8)
    waits(here, 2)
    assert cli("note", "r", "Keep it short.").returncode == 0
    assert cli("reject", "r", "--note", "Too long.").returncode == 0
    eventually(lambda: (here / "out").read_text().count("TEST SUCCESS") == 2)
    assert "Keep it short." in (here / "prompts").read_text()
    by_flags = cli("report", "r", "--by", "me", "--code", "SUCCESS", "--summary", "Good.", "--check", "Read it.")
    assert (by_flags.returncode, driver.wait(60)) == (0, 0)
    assert "Good. (by me)" in (here / "out").read_text()


def test_resume_can_wait_at_a_stop_without_lifting_it_and_a_cancel_ends_the_wait(machine, here, background):
    machine(INIT={"run": "false"})
    cli("run", "--id", "r")
    driver = background("resume", "r", "--wait")
    waits(here, 1)
    assert cli("resume", "r", "--wait").returncode == 7
    cli("cancel", "r", "--note", "Enough.")
    assert driver.wait(60) == 130


def test_an_interrupted_wait_leaves_the_run_as_it_was(machine, here, background):
    driver = background("run", "--id", "r", "--wait")
    waits(here, 1)
    assert cli("resume", "r").returncode == 7
    driver.send_signal(signal.SIGINT)
    assert driver.wait(60) == 130
    assert json.loads(cli("approve", "r", "--json").stdout)["state"] == "COMPLETED"


def test_log_follows_a_tree_until_it_stops(machine, here, background):
    machine(TEST={"parallel": {"lint": {"run": "true"}, "look": {"manual": True}}})
    cli("run", "--id", "r")
    follower = background("log", "r", "--follow", "--json")
    eventually(lambda: "r/3/look" in (here / "out").read_text())
    assert [cli("approve", name).returncode for name in ("r/3/look", "r")] == [0, 0]
    assert follower.wait(60) == 0
    assert sorted((here / "out").read_text().splitlines()) == sorted(cli("log", "r", "--json").stdout.splitlines())


def test_a_manual_state_with_no_instructions_asks_only_for_an_approval(here):
    (here / "phasegate.yaml").write_text("states: {A: {manual: true, on: {SUCCESS: COMPLETED, FAILURE: FAILED}}}")
    assert "It waits for a person. Approve it:" in cli("run").stdout
