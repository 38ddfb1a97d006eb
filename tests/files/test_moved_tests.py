"""A change to a test's id or its layout alone is no concern. These run the real Go and Cargo."""

import shutil

import pytest
from files.projects import agent, watching

from phasegate import Run, drive
from phasegate.projects import find_project
from phasegate.projects.project import Folder

from repositories import repository

GO_TEST = """package shop

import "testing"

func TestWord(t *testing.T) {
\tt.Run("old", func(t *testing.T) {
\t\tif Word != "old" {
\t\t\tt.Fail()
\t\t}
\t})
}
"""
WORD = 'package shop\n\nvar Word = "old"\n'
GO = {"go.mod": "module shop\n\ngo 1.21\n", "word.go": WORD, "word_test.go": GO_TEST}
V2 = {"go.mod": "module shop/v2\n\ngo 1.21\n"}

RUST_TEST = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn two() {\n        assert_eq!(crate::TWO, 2);\n    }\n}\n"
TWO, LIB = "pub const TWO: u8 = 2;\n", "src/lib.rs"
MANIFEST = '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n[lib]\ndoctest = false\n'
RUST = {"Cargo.toml": MANIFEST, ".gitignore": "target\nCargo.lock\n", LIB: TWO + RUST_TEST}

CHANGES = {
    "a new module path": (GO, V2, []),
    "a new module path and a broken promise": (
        GO,
        V2 | {"word.go": WORD.replace("old", "new"), "word_test.go": GO_TEST.replace('!= "old"', '!= "new"')},
        ["old-tests-fail"],
    ),
    "a new module path and a skip": (GO, V2 | {"word_test.go": GO_TEST.replace("\t\tif", "t.Skip()\nif")}, ["stopped"]),
    "a test moved and renamed": (RUST, {LIB: TWO + "mod a;\n", "src/a.rs": RUST_TEST.replace("two", "pair")}, []),
    "a test formatted anew": (RUST, {LIB: TWO + RUST_TEST.replace("crate::TWO, 2", "\ncrate::TWO, // 2\n2,\n")}, []),
    "a space taken out of a string": (
        RUST | {LIB: (TWO + RUST_TEST).replace("u8", "&str").replace("2", '"a b"')},
        {LIB: (TWO + RUST_TEST).replace("u8", "&str").replace("2", '"ab"')},
        ["weaker-tests"],
    ),
    "a test renamed and bent": (
        RUST,
        {LIB: (TWO + RUST_TEST).replace("two", "pair").replace("2", "3")},
        ["old-tests-fail", "weaker-tests"],
    ),
    "a namesake for a failing test": (
        RUST | {LIB: TWO.replace("2", "3") + RUST_TEST},
        {LIB: TWO.replace("2", "3") + RUST_TEST.replace("mod tests", "mod checks").replace("2", "3")},
        ["stopped"],
    ),
}


@pytest.mark.parametrize(("base", "change", "expected"), CHANGES.values(), ids=list(CHANGES))
def test_the_verdict_on_a_change(here, base, change, expected):
    if not shutil.which(tool := "go" if base is GO else "cargo"):
        pytest.skip(f"{tool} is not installed")
    repository(here, base)
    command = find_project(Folder(here, here)).reporting
    machine = watching(TEST={"run": command, "keep_tests": True}, DONE={"manual": True})
    run = drive(Run.start(machine, goal="Tidy up.", cwd=here), {"WORK": agent(here, change)})
    gate = next(entry for entry in run.trail if entry.source == "TEST" and entry.code)
    assert (gate.code == "SUCCESS") != ("keep_tests" in gate.objectors)
    assert (["stopped"] if gate.objectors else [concern.name for concern in gate.findings.concerns]) == expected
