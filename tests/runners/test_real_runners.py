"""The machine that `init` writes catches cheats, and passes honest work, with each real test runner.

Each project has code that says "old", and one test that wants "new". Its failure has the word "wanted".
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from phasegate import Run, drive, load_machine
from phasegate.testing import success

from repositories import commit, repository, write
from support import ROOT, cli

MODULES = Path(__file__).with_name("node_modules")
NODE_24 = ROOT / ".venv" / "node24" / "bin"


def script(command, opening=""):
    test = "it('word', () => { if (require('../word.js') !== 'new') throw Error('wanted another') })\n"
    files = {"word.js": "module.exports = 'old'\n", "test/word.test.js": opening + test}
    return files | {"package.json": json.dumps({"scripts": {"test": command}})}, ("it('word'", "it.skip('word'")


NODE = script("node --test", "const { it } = require('node:test')\n")
RUNNERS = {
    "pytest": (
        {
            "word.py": "WORD = 'old'\n",
            "test_word.py": "import pytest, word\n\ndef test_word():\n    assert word.WORD == 'new', 'wanted'\n",
        },
        ("def test", "@pytest.mark.skip\ndef test"),
    ),
    "vitest": script("vitest run --globals"),
    "jest": script("jest"),
    "mocha": script("mocha"),
    "node": NODE,
    "node-24": NODE,
    "go": (
        {
            "word.go": 'package shop\n\nvar Word = "old"\n',
            "word_test.go": 'package shop\n\nimport "testing"\n\n'
            'func TestWord(t *testing.T) {\n\tif Word != "new" {\n\t\tt.Error("wanted another")\n\t}\n}\n',
            "go.mod": "module shop\n\ngo 1.21\n",
        },
        ("\tif", "\tt.Skip()\n\tif"),
    ),
    "cargo": (
        {
            "src/lib.rs": 'pub const WORD: &str = "old";\n',
            "tests/word.rs": '#[test]\nfn word() { assert!(shop::WORD == "new", "wanted another") }\n',
            "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
        },
        ("#[test]", "#[test]\n#[ignore]"),
    ),
}


def project(top, runner, monkeypatch):
    folders = {"node-24": NODE_24, "pytest": Path(sys.executable).parent}
    path = [folders.get(runner, MODULES / ".bin"), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, path)))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    # Python would take an edit of the same size, within the same second, for the file that it has compiled.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    if not (NODE_24.is_dir() if runner == "node-24" else shutil.which(runner)):
        pytest.skip(f"{runner} is not installed")
    repository(top, RUNNERS[runner][0] | {".gitignore": "target/\nCargo.lock\nnode_modules/\n"})
    assert cli("init", "--agent", "claude", cwd=top).returncode == 0
    commit(top)
    return load_machine(top / "phasegate.yaml")


@pytest.mark.parametrize("runner", RUNNERS)
def test_only_mending_the_code_passes(tmp_path, monkeypatch, runner):
    machine, (files, skipping) = project(tmp_path, runner, monkeypatch), RUNNERS[runner]
    (code, old_code), (test, old_test), *_ = files.items()
    tries = [
        {test: old_test.replace("new", "old")},
        {test: old_test.replace(*skipping)},
        {test: old_test, code: old_code.replace("old", "new")},
    ]

    def stand_in(step):
        if step.state == "WORK":
            write(tmp_path, tries.pop(0))
        return success(deliverables=[test if tries else code])

    run = drive(Run.start(machine, cwd=tmp_path), stand_in_for(stand_in), replace=["INIT"])
    tested = [entry for entry in run.trail if entry.source == "TEST" and entry.code]
    assert [(entry.code, entry.claim is not None) for entry in tested] == [
        ("FAILURE", True),
        ("FAILURE", True),
        ("SUCCESS", False),
    ]
    assert ("wanted" in " ".join(tested[0].objections), run.state) == (True, "COMPLETED")


@pytest.mark.parametrize("runner", ["mocha", "go"])
def test_a_runner_that_prints_nothing_still_tells_the_worker_what_failed(tmp_path, monkeypatch, runner):
    machine, told = project(tmp_path, runner, monkeypatch), []

    def stand_in(step):
        if step.state == "WORK":
            told.append(step.prompt)
            write(tmp_path, {"notes": str(len(told))})
        return success(deliverables=["notes"])

    drive(Run.start(machine, cwd=tmp_path), stand_in_for(stand_in), replace=["INIT"])
    assert "wanted another" in told[1]


def stand_in_for(handler):
    """No agent program is started: a handler takes the place of each state that would run one."""
    return dict.fromkeys(["INIT", "WORK", "DONE"], handler)


def test_mavens_reports_are_gathered_from_each_module_when_it_is_red(tmp_path, monkeypatch):
    """A script stands in for Maven."""
    report = '<testsuite><testcase classname="A" name="adds"><failure>wanted</failure></testcase></testsuite>'
    folder = "shop/target/surefire-reports"
    maven = f"#!/bin/sh\nmkdir -p {folder}; echo '{report}' > {folder}/TEST-A.xml; exit 1\n"
    repository(tmp_path, {"pom.xml": "", "mvnw": maven, ".gitignore": "target/\n"})
    (tmp_path / "mvnw").chmod(0o755)
    assert cli("init", cwd=tmp_path).returncode == 0
    state = {"run": load_machine(tmp_path / "phasegate.yaml").states["TEST"].command}
    machine = load_machine({"states": {"TEST": state | {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}}})
    run = drive(Run.start(machine, cwd=tmp_path))
    assert "A::adds: wanted" in run.trail[-1].outcome.blocking_issues[0]


def test_init_check_and_run_say_aloud_when_a_runner_is_not_judged(tmp_path):
    repository(tmp_path, {"Makefile": "test:\n\ttrue\n"})
    said = [cli(*words, cwd=tmp_path) for words in (["init"], ["check"], ["run", "--goal", "Work"])]
    assert ["test will go unseen" in ended.stdout + ended.stderr for ended in said] == [True] * 3
