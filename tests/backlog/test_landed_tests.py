"""`keep_tests` at LAND. The stand-in runner passes each file in `tests/` that is a true shell condition."""

import pytest

from phasegate import PhasegateError

from backlogs import child, files_on, night, statuses, step_of, work
from repositories import commit, write
from support import cli

SUITE = """
status=0
echo '<s>' > "$PHASEGATE_JUNIT"
for file in tests/*; do
  name=${file#tests/}; failure=
  if grep -qx "$name" off; then continue; fi
  sh "$file" || { failure='<failure/>'; status=1; }
  echo "<testcase classname='c' name='$name'>$failure</testcase>" >> "$PHASEGATE_JUNIT"
done
echo '</s>' >> "$PHASEGATE_JUNIT"
exit $status
"""


@pytest.fixture
def start(project, store):
    def start(*tasks, files=(), test=(), **keys):
        write(project, {"suite.sh": SUITE, "off": "", "tests/good": "true", **dict(files)})
        commit(project)
        gate = {"run": "sh suite.sh", "read_only": True, "keep_tests": True, **dict(test)}
        return night(*tasks, store=store, verify="sh suite.sh", states={"TEST": gate}, **keys)

    return start


def test_a_task_cannot_switch_off_a_test_that_landed_meanwhile(start, project):
    run = start("A", "B", jobs=2)
    work(run, "A", {"tests/from_a": "true"})
    work(run, "B", {"off": "from_a\n"})
    assert "c::from_a has landed meanwhile" in step_of(run, "B").prompt
    work(run, "B", {"b": ""})
    assert "c::from_a ran before this task" in step_of(run, "B").prompt
    assert statuses(run) == "A:done B:active"


def test_a_test_can_be_renamed_beside_a_known_failure(start):
    run = start("A", files={"tests/old": "false"}, known_failures=True)
    work(run, "A", {"tests/good": None, "tests/better": "true"})
    assert run.state == "COMPLETED"


def test_a_known_failure_cannot_be_mended_by_changing_its_test(start):
    run = start("A", files={"tests/old": "false"}, known_failures=True)
    work(run, "A", {"tests/old": "true"})
    assert "c::old ran before this task, and as it was then, it fails" in step_of(run, "A").prompt


def test_a_task_that_keeps_cheating_is_told_of_once_with_the_way_to_allow_it(start):
    run = start("A", files={"tests/old": "test ! -e a"})
    for turn in range(3):
        work(run, "A", {"a": str(turn), "tests/old": None} if not turn else {"a": str(turn)})
    shown = cli("status", "night").stdout
    assert (shown.count("Overruled (A)"), shown.count("(3 times)"), shown.count("c::old ran before")) == (1, 1, 1)
    assert "resume night/A --unprotect" in shown
    assert "resume night/A --fresh" in shown


def test_a_backlog_does_not_start_with_an_empty_folder_of_hidden_tests(start, tmp_path_factory):
    with pytest.raises(PhasegateError, match="has no files"):
        start("A", test={"hidden_tests": str(tmp_path_factory.mktemp("vault"))})


def test_a_landed_tasks_hidden_tests_bind_later_commits(start, project, tmp_path_factory):
    vault = tmp_path_factory.mktemp("vault")
    write(vault, {"tasks/A/tests/secret": "test -e a && test ! -e b"})
    run = start("A", "B", test={"hidden_tests": str(vault)}, jobs=2)
    work(run, "A", {"a": ""})
    work(run, "B", {"b": ""})
    assert [entry.source for entry in child(run, "B").trail if entry.code == "FAILURE"] == ["LAND"]
    assert "c::secret" in step_of(run, "B").prompt
    assert files_on(project) == ["a"]


def test_the_hidden_tests_of_a_childs_state_run_at_land_too(project, store, tmp_path_factory):
    vault = tmp_path_factory.mktemp("vault")
    write(vault, {"tests/secret": 'test "$OWN" = yes && ! { test -e a && test -e b; }'})
    write(project, {"suite.sh": SUITE, "off": "", "tests/good": "true"})
    commit(project)
    ends = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
    gate = {"run": "sh suite.sh", "keep_tests": True, "hidden_tests": str(vault), "env": {"OWN": "yes"}, "on": ends}
    below = {"machine": {"name": "gate", "states": {"SUITE": gate}}}
    run = night("A", "B", store=store, verify="sh suite.sh", states={"TEST": below}, jobs=2)
    work(run, "A", {"a": ""})
    work(run, "B", {"b": ""})
    assert [entry.source for entry in child(run, "B").trail if entry.code == "FAILURE"] == ["LAND"]
    assert ("c::secret" in step_of(run, "B").prompt, files_on(project)) == (True, ["a"])
