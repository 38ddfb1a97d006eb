"""What a person is told to do about a task that has stopped."""

import shlex

import pytest

from phasegate import Run
from phasegate.views.advice import Commands, next_steps

from backlogs import night, statuses, work
from support import cli


def test_a_resume_that_lacks_its_note_is_suggested_again_with_all_that_was_asked(project, store):
    work(night("A", "B", store=store), "A", {}, "MISSING")
    for options in ("--to WORK --unprotect --resolves a --resolves 'b c' --wait", "--fresh --json", "--skip"):
        refused = cli("resume", "night/A", *shlex.split(options))
        assert f"phasegate resume night/A {options} --note" in refused.stdout + refused.stderr
    cli(*shlex.split(refused.stderr.rpartition(": phasegate ")[2]))
    assert statuses(Run.open(store, "night")).startswith("A:skipped")


def test_an_empty_diff_says_so_and_leaves_the_patch_empty(project, store):
    work(night("A", store=store), "A", {}, "MISSING")
    printed = cli("diff", "night/A")
    assert (printed.returncode, printed.stdout, printed.stderr) == (0, "", "No file changed.\n")


@pytest.mark.parametrize(
    ("missing", "is_offered"),
    [("A decision on the latest prices", False), ("Leave to mend a wrong test", True), ("To edit `ci/run`.", True)],
)
def test_a_question_is_offered_unprotect_only_if_it_is_about_what_is_guarded(project, store, missing, is_offered):
    run = night("A", store=store, states={"WORK": {"protect": ["ci/**"]}})
    work(run, "A", {}, "MISSING", missing=[missing], searched=["tests/"])
    commands = " ".join(command for _, command in next_steps(run, Commands(run.id)))
    assert ("--unprotect" in commands, "--fresh" in commands) == (is_offered, False)
