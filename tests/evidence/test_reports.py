import pytest

from phasegate.evidence.baselines import Baseline, Baselines, function_of
from phasegate.evidence.cases import BadReport, Case, Ending
from phasegate.evidence.git import GitError
from phasegate.evidence.junit import read_report

from repositories import write

PYTEST = """<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="pytest">
<testcase classname="" name="tests.test_b"><error message="collection failure">Traceback
E   ModuleNotFoundError: No module named 'nope'</error></testcase>
<testcase classname="" name="tests.test_c"><skipped message="collection skipped"/></testcase>
<testcase classname="tests.test_a" name="test_sum[é]"/>
<testcase classname="tests.test_a" name="test_t"><failure message="assert #x1B[91m0#x1B[39;49;00m"/></testcase>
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
        (["a::x[1]", "a::x[2]"], ["a::x[3]"], ["a::x"]),
        (["a::x[1]", "a::x[2]"], ["a::x[3]", "a::x[1]"], []),
        (["a::f (line 3)"], ["a::f (line 9)"], []),
        (["a::x"], ["a::x[1]"], []),
        (["a::x(int, int)[1]"], ["a::x(int, int)[2]"], []),
        (["a::x[1]", "a::x[2]", "a::y"], ["a::y"], ["a::x"]),
        (["a::sums [1]", "a::sums [2]"], ["a::sums [1]"], ["a::sums [2]"]),
        (["adds", "adds"], ["adds"], ["adds"]),
        (["a::x", "a::x"], ["a::x"], ["a::x"]),
    ],
)
def test_a_test_is_matched_by_its_id_or_else_by_its_function_and_number_of_cases(before, after, lost):
    assert sorted({*map(function_of, Baseline.of(passed(*before)).not_passing(passed(*after)))}) == lost


def test_one_skipped_case_of_a_test_does_not_pass():
    after = [*passed("a::x[1]"), Case("a", "x[2]", Ending.SKIPPED)]
    assert Baseline.of(passed("a::x[1]", "a::x[2]")).not_passing(after) == {"a::x[2]": after[1]}


def test_a_test_is_placed_in_a_file_that_could_not_be_collected_by_its_class():
    baseline = Baseline.of(PYTEST_CASES[:1])
    assert baseline.may_be_in("tests.test_b", "tests.test_b.TestSum::x")
    assert not baseline.may_be_in("tests.test_b", "tests.test_bb::x")


def test_a_file_that_is_only_named_like_a_folder_of_tests_held_none():
    baseline = Baseline.of(passed("tests.test_a::x"))
    assert baseline.holders(["requirements/tests.txt", "src/tests.py", "tests/test_a.py"]) == {"tests/test_a.py"}


def test_a_baseline_of_format_2_still_opens(tmp_path):
    (tmp_path / "old").write_text('[{"a::x": 1}, ["b"]]')
    assert Baselines(tmp_path).load("old") == Baseline({"a::x": 1}, frozenset("b"))


def test_a_baseline_knows_which_files_held_tests():
    baseline = Baseline.of(passed("checks.money.TestSum::x", "src/cart.ts::adds"))
    assert baseline.holders(["checks/money.py", "src/cart.ts", "src/shop.py"]) == {"checks/money.py", "src/cart.ts"}


def test_a_baseline_is_kept_under_its_digest_and_its_loss_is_an_error(tmp_path):
    baselines, baseline = Baselines(tmp_path / "tests"), Baseline.of([*PYTEST_CASES, *passed("a::x")])
    assert baselines.load(baselines.save(baseline)) == baseline
    assert set(baseline.tests) == {"tests.test_a::test_sum[é]", "tests.test_a::test_t", "a::x"}
    with pytest.raises(GitError, match="lost"):
        baselines.load("0" * 32)


def cases_in(tmp_path, *lines):
    return [(case.id, case.ending.name) for case in read(tmp_path, "\n".join(lines))]


@pytest.mark.parametrize(
    ("group", "name"), [("shop", "TestMain"), ("shop", "initializationError"), ("shop", "&quot;before all&quot; hook")]
)
def test_a_stand_in_for_a_failed_hook_is_no_test(tmp_path, group, name):
    report = f'<testcase classname="{group}" name="{name}"><failure/></testcase>'
    assert cases_in(tmp_path, report) == [("shop", "UNLOADED")]


def test_nor_is_the_case_that_vitest_names_after_a_suite(tmp_path):
    test = '<testcase classname="a.test.js" name="cart &gt; adds"><skipped/></testcase>'
    hook = '<testcase classname="a.test.js" name="cart"><failure/></testcase>'
    assert cases_in(tmp_path, "<s>", test, hook, "</s>") == [
        ("a.test.js::cart > adds", "SKIPPED"),
        ("a.test.js", "UNLOADED"),
    ]


@pytest.mark.parametrize("named", ['name="{top}/b.test.js"', 'name="b.test.js" file="{top}/b.test.js"'])
def test_a_file_that_node_cannot_load_has_one_name_in_every_version_and_clone(tmp_path, named):
    write(tmp_path, {"package.json": "{}"})
    report = f'<testcase classname="test" {named.format(top=tmp_path)}><failure/></testcase>'
    assert cases_in(tmp_path, report) == [("b.test.js", "UNLOADED")]


def test_a_failure_beats_a_skip_and_a_later_pass_beats_a_failure(tmp_path):
    case = '<testcase classname="A" name="{}">{}</testcase>'.format
    tries = case("both", "<skipped/><failure/>"), case("retried", "<failure/>"), case("retried", "")
    late = case("torn", ""), case("torn", "<error/>")
    assert cases_in(tmp_path, "<s>", *tries, *late, "</s>") == [
        ("A::both", "FAILED"),
        ("A::retried", "PASSED"),
        ("A::torn", "PASSED"),
        ("A::torn", "FAILED"),
    ]


def test_go_tests_that_never_ended_or_built_did_not_pass(tmp_path):
    events = '{"Action":"run","Package":"a","Test":"TestA"}', '{"Action":"fail","Package":"b"}'
    assert cases_in(tmp_path, "go: downloading", *events) == [("a::TestA", "FAILED"), ("b", "UNLOADED")]


def test_what_a_rust_test_prints_is_no_test_and_a_crash_is_seen(tmp_path):
    first = "  Running tests/a.rs (target/debug/deps/a-0f)", "running 1 test", "test it ... FAILED", "failures:"
    second = "  Running tests/b.rs (target/debug/deps/b-0f)", "running 2 tests", "test one ... ignored, slow"
    assert cases_in(tmp_path, *first, "test fake ... ok", "test result: FAILED.", *second) == [
        ("a::it", "FAILED"),
        ("b::one", "SKIPPED"),
        ("b", "UNLOADED"),
    ]
    assert cases_in(tmp_path, 'error: could not compile `my-shop` (test "a") due to 1 error') == [("a", "UNLOADED")]


@pytest.mark.parametrize("text", ["All is well.", '{"numFailedTests": 0}', "running 2 tests\n..\ntest result: ok."])
def test_a_report_that_names_no_tests_in_a_known_form_is_refused(tmp_path, text):
    with pytest.raises(BadReport):
        read(tmp_path, text)
