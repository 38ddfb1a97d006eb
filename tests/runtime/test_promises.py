"""What a run keeps, and what it refuses, when it is used hard."""

import json
import shutil
import threading

import pytest

from phasegate import PhasegateError, Run, RunBusy, Store, drive, load_machine

from support import cli, play, sample, single, standard


def succeed(step):
    return sample("SUCCESS")


@pytest.mark.parametrize("act", ["report", "fault"])
@pytest.mark.parametrize("kind", ["agent", "manual"])
@pytest.mark.parametrize("stored", [True, False])
def test_a_reply_that_names_no_step_cannot_pass_the_one_that_a_driver_is_doing(store, stored, kind, act):
    at_work, release = threading.Event(), threading.Event()

    def gate(step):
        at_work.set()
        release.wait(60)
        return sample("FAILURE")

    run = Run.start(load_machine(single(manual=kind == "manual")), store=store if stored else None)
    driver = threading.Thread(target=drive, args=(run, gate), kwargs={"replace": ["WORK"]})
    driver.start()
    assert at_work.wait(60)
    other = Run.open(store, run.id) if stored else run
    try:
        with pytest.raises(RunBusy):
            other.report(sample("SUCCESS"), by="a person") if act == "report" else other.fault(OSError())
    finally:
        release.set()
        driver.join()
    assert run.state == "FAILED"


def test_a_snapshot_with_sorted_keys_gives_the_same_step():
    older, newer = (sample("FAILURE", reason=reason) for reason in ("From TEST.", "From DONE."))
    machine = standard(limits={"failures": 9}, TEST={"on": {"FAILURE": "DONE"}}, gates=[])
    run = Run.start(machine)
    play(run, "SUCCESS", "SUCCESS", older, newer, "PARTIAL")
    copy = Run.restore(machine, json.loads(json.dumps(run.snapshot(), sort_keys=True)))
    assert (copy.step.feedback.reason, copy.step.prompt) == ("From DONE.", run.step.prompt)


def test_a_restored_run_has_the_deliverables_of_every_task():
    run = Run.start(standard(), tasks=["one", "two"])
    while run.step:
        run.report(sample("SUCCESS", deliverables=[f"{run.step.task}-{run.state}"], checks_passed=[run.step.id]))
        run = Run.restore(standard(), json.loads(json.dumps(run.snapshot())))
    names = ["None-INIT", *(f"{task}-{state}" for task in ("one", "two") for state in ("WORK", "TEST", "DONE"))]
    assert (list(run.outcome().deliverables), len(run.outcome().checks_passed)) == (names, 7)


@pytest.mark.parametrize("act", ["cancel", "resume"])
def test_on_stop_hears_of_a_failure_that_a_listener_acts_on(here, act):
    def listener(entry):
        if entry.target == "FAILED":
            getattr(run, act)("Seen.")

    run = Run.start(standard(on_stop="cat >> heard"), listeners=[listener])
    play(run, "FAILURE")
    heard = [json.loads(line)["error_code"] for line in (here / "heard").read_text().splitlines()]
    assert heard == ["init-failure", "cancelled"][: 2 if act == "cancel" else 1]


def test_a_note_is_shown_for_the_rest_of_its_task_and_no_longer(store):
    run = Run.start(standard(), tasks=["one", "two"], store=store)
    play(run, "SUCCESS", "MISSING")
    run.resume("Use the blue one.")
    play(run, "SUCCESS", "FAILURE")
    step = Run.open(store, run.id).step
    assert ("Use the blue one." in step.prompt, step.note, step.notes) == (True, None, ("Use the blue one.",))
    play(run, "MISSING")
    run.resume("And the red one.")
    assert run.step.notes == ("Use the blue one.", "And the red one.")
    play(run, "SUCCESS", "SUCCESS", "SUCCESS")
    assert (run.step.task, run.step.notes, "blue" in run.step.prompt) == ("two", (), False)


def test_the_note_of_a_skip_is_not_given_to_the_next_task():
    run = Run.start(standard(), tasks=["one", "two"])
    play(run, "SUCCESS", "FAILURE")
    run.resume("Nobody wants this.", skip=True)
    assert (run.step.task, run.step.note, "Nobody" in run.step.prompt) == ("two", None, False)


@pytest.fixture
def project(here):
    """A project whose run has stopped, and writes a file once it is resumed."""
    folder = here / "project"
    folder.mkdir()
    (folder / "phasegate.yaml").write_text(json.dumps(single(run="test -e mended && touch written")))
    assert cli("run", "--id", "night", cwd=folder).returncode == 10
    (folder / "mended").touch()
    return folder


@pytest.mark.parametrize("how", [shutil.copytree, shutil.move])
def test_a_project_that_was_copied_or_moved_goes_on_only_where_a_person_says(project, here, how):
    how(project, there := here / "there")
    refused = cli("resume", "night", "--note", "Mended.", cwd=there)
    assert (refused.returncode, "--cwd" in refused.stderr, list(here.glob("*/written"))) == (3, True, [])
    assert cli("resume", "night", "--note", "Mended.", "--cwd", ".", cwd=there).returncode == 0
    assert list(here.glob("*/written")) == [there / "written"]
    trail = [json.loads(line) for line in cli("log", "night", "--json", cwd=there).stdout.splitlines()]
    assert [entry["cwd"] for entry in trail if entry["kind"] == "resume"] == [str(there)]
    assert cli("replay", "night", cwd=there).returncode == 0


def test_a_run_that_has_not_stopped_can_be_moved(project, here):
    with Store(project / ".phasegate" / "runs.db") as store:
        Run.open(store, "night").resume("Mended.")
    shutil.copytree(project, there := here / "there")
    with Store(there / ".phasegate" / "runs.db") as store:
        run = Run.open(store, "night")
        with pytest.raises(PhasegateError, match="a copy"):
            drive(run)
    assert cli("resume", "night", "--cwd", ".", cwd=there).returncode == 0
    assert (list(here.glob("*/written")), cli("replay", "night", cwd=there).returncode) == ([there / "written"], 0)


def test_a_store_that_was_moved_alone_goes_on(project, here):
    shutil.move(project / ".phasegate", here / "safe")
    assert cli("resume", "night", "--note", "Mended.", "--store", here / "safe" / "runs.db").returncode == 0
    assert (project / "written").exists()


def test_handlers_need_no_working_directory(store, here):
    (here / "gone").mkdir()
    run = Run.start(load_machine(single()), store=store, cwd=here / "gone")
    (here / "gone").rmdir()
    assert drive(run, {"WORK": succeed}).state == "COMPLETED"


def test_a_file_that_extends_another_is_named_after_itself_and_keeps_its_digest(here, store):
    (here / "nightly.yaml").write_text("extends: standard")
    machine = load_machine("nightly.yaml")
    assert (machine.name, machine.digest) == ("nightly", load_machine("standard").digest)
    assert Run.open(store, Run.start(machine, store=store).id).machine.name == "nightly"
