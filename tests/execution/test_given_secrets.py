"""A secret in a goal, a task or an input reaches the step, and is shown nowhere, even where its variable is not set."""

import json

import pytest

from phasegate import Run, drive, load_machine
from phasegate.runtime.view import logs_of
from phasegate.views.summary import subject_of

from support import cli, sample, single, standard

SECRET = "sk_test_FAKE0123456789"
PASSING = {name: {"run": "true"} for name in ("INIT", "TEST", "DONE")}
GIVEN = {"goal": f"Ship with {SECRET}", "tasks": [f"Use {SECRET}"], "inputs": {"keys": [SECRET]}}


@pytest.fixture
def start(monkeypatch, store):
    def start(machine, **given):
        with monkeypatch.context() as patch:
            patch.setenv("DEPLOY_TOKEN", SECRET)
            Run.start(machine, id="r", store=store, **given)
        return Run.open(store, "r")

    return start


def test_the_step_gets_it_and_its_logs_and_trail_do_not(start, here):
    reply = json.dumps(sample("SUCCESS", summary=f"Used {SECRET}."))
    agent = f"""echo "$PHASEGATE_TASK" "$PHASEGATE_INPUT_KEYS" | tee got >&2; echo '{reply}'"""
    run = drive(start(standard(**PASSING | {"WORK": {"agent": agent}, "TEST": {"manual": True}}), **GIVEN))
    assert (here / "got").read_text().count(SECRET) == 2
    assert (run.step.goal, run.goal, run.tasks[0].text) == (GIVEN["goal"], "Ship with ***", "Use ***")
    kept = [path.read_text() for path in logs_of(run).iterdir()] + [str(entry.to_dict()) for entry in run.trail]
    assert "Used ***." in "".join(kept)
    assert SECRET not in "".join(kept)


def test_no_command_that_shows_a_run_prints_it(start, store, here):
    drive(start(standard(**PASSING, WORK={"manual": True}), **GIVEN))
    shows = ["list", "list --json", "status r", "status r --json", "view r -o -", "log r", "resume r"]
    for command in (*shows, "note r Hello --json", "replay r --as-test"):
        ended = cli(*command.split(), "--store", store.path)
        assert ("***" in ended.stdout + ended.stderr, SECRET in ended.stdout + ended.stderr) == (True, False), command
    for name in ("page.html", "report.md"):
        cli("view", "r", "--output", name, "--store", store.path)
        assert ("Ship with ***" in (page := (here / name).read_text()), SECRET in page) == (True, False)


def test_a_printed_test_masks_one_that_the_machine_holds(start, store):
    drive(start(standard(**PASSING, WORK={"run": "true", "env": {"SHOP_API_KEY": "sk-Live4815162342"}})))
    printed = cli("replay", "r", "--as-test", "--store", store.path).stdout
    assert ('"SHOP_API_KEY": "***"' in printed, "sk-Live" in printed) == (True, False)


def test_an_agent_outside_is_handed_it_and_the_status_hides_it(start, store):
    start(standard(), **GIVEN)
    handed, shown = (json.loads(cli(name, "r", "--json", "--store", store.path).stdout) for name in ("next", "status"))
    assert (handed["step"]["inputs"], shown["step"]["inputs"]) == ({"keys": [SECRET]}, {"keys": ["***"]})


def test_an_item_hides_it(start, store):
    run = drive(start(load_machine(single(each="inputs.keys", run="false")), inputs=GIVEN["inputs"]))
    assert subject_of(run.children[0]) == "***"


def test_a_variable_that_is_no_secret_is_shown(start):
    assert start(standard(not_secrets=["DEPLOY_TOKEN"]), **GIVEN).goal == GIVEN["goal"]
