"""What `simulate`, `paths`, `check`, the diagrams and `init` say of the files."""

import json

import pytest
from adapters.stand_ins import command
from files.projects import moves, watching, worked

from phasegate import InvalidArgument, load_machine
from phasegate.projects import find_project
from phasegate.projects.project import Folder
from phasegate.testing import overruled, paths, simulate, withheld
from phasegate.testing.recording import as_test
from phasegate.views.diagram import diagram

from repositories import repository, write
from support import cli

MACHINE = watching(protect=["test_*"], TEST={"keep_tests": True})
SHIP = {"run": "true", "on": {"SUCCESS": "CONTROLLER", "FAILURE": "WORK"}}


@pytest.fixture(autouse=True)
def _no_repository(here):
    pass


def test_a_simulation_plays_each_objection():
    script = ["SUCCESS", overruled(by="must_change"), overruled(by="protect"), "SUCCESS", overruled(by="keep_tests")]
    run = simulate(MACHINE, [*script, "SUCCESS", "SUCCESS", overruled(by="read_only"), "SUCCESS", "SUCCESS"])
    found = [(entry.rule, entry.outcome.reason.split(":")[0]) for entry in run.trail if entry.claim]
    assert found == [
        ("overruled", "no-change"),
        ("overruled", "path-violation"),
        ("overruled", "SUCCESS was claimed, but 1 check failed."),
        ("stale-gate", "stale-gate"),
    ]
    assert run.state == "COMPLETED"


def test_a_simulation_plays_a_command_that_a_broken_seal_withholds():
    machine = watching(DONE={"on": {"SUCCESS": "SHIP"}}, SHIP=SHIP | {"read_only": True})
    assert moves(simulate(machine, [*["SUCCESS"] * 4, withheld()]))[-1] == "SHIP stale-gate TEST"


def test_a_key_that_the_state_lacks_cannot_object():
    with pytest.raises(InvalidArgument, match="INIT has no `read_only`"):
        simulate(MACHINE, [overruled(by="read_only")])


def test_paths_has_a_script_for_each_objection_and_each_ends_where_it_says():
    scripts = {script.name: script for script in paths(MACHINE)}
    wanted = {"DONE FAILURE -> TEST by stale-gate", "TEST FAILURE -> TEST by stale-gate"}
    keys = [("WORK", "must_change"), ("WORK", "protect"), ("TEST", "keep_tests"), ("DONE", "read_only")]
    assert wanted | {f"{state} SUCCESS overruled by {key}" for state, key in keys} <= scripts.keys()
    assert [name for name, script in scripts.items() if simulate(MACHINE, script).state != script.state] == []


def test_the_command_line_plays_them_too(here):
    write(here, {"m.json": MACHINE.text})
    played = command("simulate", "m.json", "SUCCESS", "SUCCESS", "SUCCESS", "overruled:read_only")
    assert played["trail"][-1]["rule"] == "stale-gate"


def test_a_recorded_run_becomes_a_test_that_needs_no_repository(here, store):
    folder = repository(here / "project", {"code": "old\n", "test_old": "check\n"})
    turns = [{}, {"test_old": ""}, {"test_old": "check\n", "code": "new\n"}]
    run = worked(folder, watching(protect=["test_*"]), *turns, reviews=[{"code": "newer\n"}, {}], store=store, id="r")
    source, names = as_test(run), {}
    exec(source, names)
    names["test_run_r"]()
    assert all(key in source.partition("assert")[0] for key in ('by="must_change"', 'by="protect"', 'by="read_only"'))


def test_check_says_which_gates_see_the_final_files_and_warns_of_a_later_writer(here):
    write(here, {"m.json": MACHINE.text, "late.json": watching(DONE={"on": {"SUCCESS": "SHIP"}}, SHIP=SHIP).text})
    assert "A task ends on exactly the files that TEST and DONE passed." in cli("check", "m.json").stdout
    late = command("check", "late.json")
    assert late["sealed_gates"] == []
    assert late["warnings"][0].startswith("SHIP may change files after the gate TEST has passed them")


def test_a_diagram_marks_the_keys_and_draws_the_way_back():
    drawn = diagram(MACHINE, format="dot")
    assert all(words in drawn for words in ("must_change", "read_only, keep_tests", "files changed"))


def test_in_a_repository_init_writes_the_keys(here):
    repository(here, {"test_a.py": ""})
    command("init", "--agent", "claude")
    states = load_machine("phasegate.yaml").states
    assert {name: state.file_keys for name, state in states.items()} == {
        "INIT": ("protect",),
        "WORK": ("must_change", "protect"),
        "TEST": ("read_only", "protect", "keep_tests"),
        "DONE": ("read_only", "protect"),
    }
    assert states["TEST"].command == 'pytest -q --continue-on-collection-errors --junitxml="$PHASEGATE_JUNIT"'


@pytest.mark.parametrize(
    ("package", "option"),
    [
        ({"scripts": {"test": "vitest run"}}, "npm test -- --reporter=default --reporter=junit"),
        ({"scripts": {"test": "tsc && vitest"}}, "--outputFile.junit"),
        ({"scripts": {"test": "vitest run && eslint ."}}, None),
        ({"scripts": {"test": "jest"}}, "--json --outputFile"),
        ({"scripts": {"test": "node --import tsx --test src/*.test.ts"}}, "--test-reporter=junit"),
        ({"scripts": {"test": "mocha"}}, "--reporter xunit"),
        ({"scripts": {"test": "ava"}}, None),
    ],
)
def test_a_test_tool_gets_its_junit_option_only_if_it_has_one(here, package, option):
    write(here, {"package.json": json.dumps(package, indent=2)})
    found = find_project(Folder(here, here)).reporting
    assert option in found if option else found is None
