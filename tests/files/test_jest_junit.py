"""What jest-junit leaves out is never a pass. The reports are stand-ins, in the form that it writes."""

from files.projects import agent, watching
from files.test_concerns_between_runs import concerns

from phasegate import Run, drive
from phasegate.evidence.junit import read_report
from phasegate.evidence.reports import failures, known_failures

from repositories import repository, write


def suite(*names, failed=0, todo=0):
    """One file's tests, of which the first are the failed ones."""
    cases = "".join(
        f'<testcase classname=" {name}" name=" {name}" time="0">{"<failure>No.</failure>" * (n < failed)}</testcase>'
        for n, name in enumerate(names)
    )
    counts = f'errors="0" failures="{failed}" skipped="0" timestamp="" time="0" tests="{len(names) - todo}"'
    return f'<testsuite name="undefined" {counts}>{cases}</testsuite>'


def report(*suites):
    return f'<testsuites name="jest tests">{"".join(suites)}</testsuites>'


def worked(folder, files, edit):
    """Its command is red if there is a file that cannot load."""
    command = 'cp test/report "$PHASEGATE_JUNIT" && test ! -e test/unloadable'
    repository(folder, files)
    machine = watching(TEST={"run": command, "keep_tests": True}, DONE={"manual": True})
    return drive(Run.start(machine), {"WORK": agent(folder, edit)})


def test_a_pass_in_another_file_is_no_retry_and_no_failure_is_excused(here):
    write(here, {"report": report(suite("adds", failed=1), suite("adds", "counts"))})
    cases = read_report(here / "report")
    assert (failures(cases), known_failures(cases, cases)) == ([" adds:: adds"], [])


def test_a_test_that_became_a_todo_is_no_pass(here):
    run = worked(here, {"test/report": report(suite("a", "b"))}, {"test/report": report(suite("a", "b", todo=1))})
    assert concerns(run) == [("weaker-tests", None)]


def test_a_todo_that_was_there_before_is_in_no_ones_way(here):
    before, after = (report(suite(*names, todo=1)) for names in ("ab", "abc"))
    run = worked(here, {"test/report": before}, {"test/report": after})
    assert (run.state, concerns(run)) == ("DONE", [])


def test_a_file_that_could_not_load_is_not_removed_unseen(here):
    files = {"test/report": report(suite("a")), "test/unloadable": ""}
    run = worked(here, files, lambda folder: (folder / "test/unloadable").unlink())
    assert concerns(run) == [("old-tests-cannot-run", None)]
