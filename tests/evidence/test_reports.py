import pytest

from phasegate.evidence.baselines import Baseline, Baselines
from phasegate.evidence.git import GitError
from phasegate.evidence.junit import BadReport, Case, Ending, read_report

from repositories import write

PYTEST = """<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="pytest">
<testcase classname="" name="tests.test_b"><error message="collection failure">Traceback
E   ModuleNotFoundError: No module named 'nope'</error></testcase>
<testcase classname="" name="tests.test_c"><skipped message="collection skipped"/></testcase>
<testcase classname="tests.test_a" name="test_sum[é]"/>
<testcase classname="tests.test_a" name="test_t"><failure message="assert 0"/></testcase>
<testcase classname="tests.test_a" name="test_x"><skipped type="pytest.xfail" message=""/></testcase>
<testcase time="0.000"/>
</testsuite></testsuites>"""

PYTEST_CASES = [
    Case("", "tests.test_b", Ending.UNLOADED, "ModuleNotFoundError: No module named 'nope'"),
    Case("tests.test_a", "test_sum[é]", Ending.PASSED),
    Case("tests.test_a", "test_t", Ending.FAILED, "assert 0"),
    Case("tests.test_a", "test_x", Ending.SKIPPED),
]

NODE = """<testsuites>
<testcase name="bad" classname="test"><failure message="\x1b[31mred"/></testcase>
<testsuite name="cart"><testcase name="later" classname="test"><skipped type="todo"/><failure/></testcase></testsuite>
<testcase name="/app/b.test.js" classname="test"><failure message="test failed">broken</failure></testcase>
<testcase name="/app/exits.test.js" classname="test"/>
</testsuites>"""

VITEST = """<testsuites><testsuite name="b.test.ts">
<testcase classname="b.test.ts" name="b.test.ts"><failure message="Cannot find module"/></testcase>
</testsuite></testsuites>"""


def read(tmp_path, data):
    write(tmp_path, {"report": data})
    return read_report(tmp_path / "report")


def passed(*ids):
    return [Case(*test.rpartition("::")[::2], Ending.PASSED) for test in ids]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_pytests_report_is_read_in_any_encoding(tmp_path, encoding):
    assert read(tmp_path, f"\n{PYTEST}".replace("\n", "\r\n").encode(encoding)) == PYTEST_CASES


def test_a_file_that_node_or_vitest_lists_is_not_a_test(tmp_path):
    assert read(tmp_path, NODE) == [
        Case("", "bad", Ending.FAILED, "red"),
        Case("", "cart > later", Ending.SKIPPED),
        Case("", "/app/b.test.js", Ending.UNLOADED, "broken"),
    ]
    assert read(tmp_path, VITEST) == [Case("", "b.test.ts", Ending.UNLOADED, "Cannot find module")]


def test_a_folder_of_reports_is_read_as_one(tmp_path):
    one = '<testsuite xmlns="urn:x"><testcase classname="A" name="b" status="notrun"/></testsuite>'
    write(tmp_path, {"a.xml": PYTEST, "deep/b.xml": one, "a.txt": "not a report"})
    assert read_report(tmp_path) == [*PYTEST_CASES, Case("A", "b", Ending.SKIPPED)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "wrote no test report"),
        (PYTEST[:200], "cannot be read"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "document type"),
        ("<a>" * 5000 + "</a>" * 5000, "cannot be read"),
    ],
    ids=["empty", "cut off", "entities", "deep"],
)
def test_a_bad_report_is_refused_with_its_cause(tmp_path, data, cause):
    with pytest.raises(BadReport, match=cause):
        read(tmp_path, data)


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        (["a::x"], ["a::x", "a::y"], []),
        (["a::x", "a::y"], ["a::x", "b::y"], ["a::y"]),
        (["a::x[1]", "a::x[2]"], ["a::x[3]"], []),
        (["a::x"], ["a::x[1]"], []),
        (["a::x(int, int)[1]"], ["a::x(int, int)[2]"], []),
        (["a::x[1]", "a::x[2]", "a::y"], ["a::y"], ["a::x"]),
        (["a::sums [1]", "a::sums [2]"], ["a::sums [1]"], ["a::sums [2]"]),
        (["adds", "adds"], ["adds"], ["adds"]),
        (["a::x", "a::x"], ["a::x"], []),
    ],
)
def test_a_lost_test_is_named_without_its_parameters(before, after, lost):
    losses = Baseline.of(passed(*before)).losses(passed(*after))
    assert list(losses) == [f"{name} ran before this task, and no longer does." for name in lost]


def test_one_skipped_case_of_a_test_is_a_loss():
    after = [*passed("a::x[1]"), Case("a", "x[2]", Ending.SKIPPED)]
    (loss,) = Baseline.of(passed("a::x[1]", "a::x[2]")).losses(after)
    assert loss == "a::x[2] ran before this task, and is now skipped or expected to fail."


def test_a_file_that_could_not_be_collected_must_later_hold_a_test_that_passes():
    baseline = Baseline.of(PYTEST_CASES[:1])
    assert list(baseline.losses(passed("tests.test_b.TestSum::x"))) == []
    assert "tests.test_b could not be collected" in next(baseline.losses(passed("tests.test_bb::x")))


def test_a_baseline_knows_which_files_held_tests():
    baseline = Baseline.of(passed("checks.money.TestSum::x", "src/cart.ts::adds"))
    assert baseline.holders(["checks/money.py", "src/cart.ts", "src/shop.py"]) == {"checks/money.py", "src/cart.ts"}


def test_a_baseline_is_kept_under_its_digest_and_its_loss_is_an_error(tmp_path):
    baselines, baseline = Baselines(tmp_path / "tests"), Baseline.of(PYTEST_CASES) | Baseline.of(passed("a::x"))
    assert baselines.load(baselines.save(baseline)) == baseline
    assert set(baseline.tests) == {"tests.test_a::test_sum[é]", "tests.test_a::test_t", "a::x"}
    with pytest.raises(GitError, match="lost"):
        baselines.load("0" * 32)
