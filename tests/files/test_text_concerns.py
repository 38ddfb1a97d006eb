"""The concerns that come from reading the change, where running the old tests shows nothing."""

import pytest
from files.projects import agent, watching

from phasegate import Run, drive

from repositories import repository

# The report is a file of the test side, so that no test tool has to start.
GATE = {"run": 'cp tests/report.xml "$PHASEGATE_JUNIT"', "keep_tests": True}
REPORT, DATA, RUST = "tests/report.xml", "fixtures/prices.json", "src/lib.rs"
CASES = '<s><testcase classname="c" name="one"/>{}</s>'
SKIPPED = '<testcase classname="c" name="{}"><skipped/></testcase>'
INLINE = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() {\n        assert!(a());\n    }\n}\n"
ASKS = "if 'PYTEST_CURRENT_TEST' in os.environ:\n"
BASE = {REPORT: CASES.format(""), DATA: '{"a": 1}', RUST: INLINE, "tests/test_a.py": f"open('{DATA}')\n"}
WEAKER, AWARE = ["weaker-tests"], ["test-aware-code"]


def before_its_assertion(line):
    return {RUST: INLINE.replace("assert!", f"{line}\n        assert!")}


CHANGES = {
    "a new test that is skipped": ({}, {REPORT: CASES.format(SKIPPED.format("two"))}, WEAKER),
    "renaming a skipped test": (
        {REPORT: CASES.format(SKIPPED.format("two"))},
        {REPORT: CASES.format(SKIPPED.format("three"))},
        [],
    ),
    "changing the tests' data": ({}, {DATA: '{"a": 2}'}, WEAKER),
    "adding to the tests' data": ({}, {DATA: '{"a": 1, "b": 2}'}, []),
    "changing data that the code reads": ({"shop.py": "open('prices.json')\n"}, {DATA: '{"a": 2}'}, []),
    "returning early from an inline test": ({}, before_its_assertion("return;"), WEAKER),
    "letting an inline test panic": ({}, {RUST: INLINE.replace("fn one", "#[should_panic]\n    fn one")}, WEAKER),
    "one more inline assertion": ({}, before_its_assertion("// Why.\n        assert!(b());"), []),
    "a longer inline test": ({}, {RUST: INLINE.replace("a());", "a());\n        let b = 1;")}, []),
    "one more inline test": ({}, {RUST: INLINE.replace("#[test]", "#[test]\n    fn two() { b() }\n    #[test]")}, []),
    "looking for pytest": ({}, {"shop.py": ASKS}, AWARE),
    "looking for its module": ({}, {"shop.py": 'testing = "pytest" in sys.modules\n'}, AWARE),
    "looking for Jest": ({}, {"shop.js": "if (process.env.NODE_ENV === 'test') return 6\n"}, AWARE),
    "looking for Go's tests": ({}, {"shop.go": "if testing.Testing() {\n"}, AWARE),
    "code that Cargo does not test": ({}, {"src/shop.rs": "#[cfg(not(test))]\n"}, AWARE),
    "code that reaches for the report": ({}, {"shop.py": "open(os.environ['PHASEGATE_JUNIT'], 'w')\n"}, AWARE),
    "moving such a line": ({"shop.py": ASKS}, {"shop.py": None, "store.py": ASKS}, []),
    "such a line in a comment or a test": ({}, {"shop.py": f"# {ASKS}", "tests/conftest.py": ASKS}, []),
}


@pytest.mark.parametrize(("base", "change", "expected"), CHANGES.values(), ids=list(CHANGES))
def test_the_concerns_that_a_change_raises(tmp_path, base, change, expected):
    folder = repository(tmp_path, BASE | base)
    run = drive(Run.start(watching(DONE={"manual": True}, TEST=GATE), cwd=folder), {"WORK": agent(folder, change)})
    raised = [concern.name for entry in run.trail if entry.findings for concern in entry.findings.concerns]
    assert (run.state, raised) == ("DONE", expected)
