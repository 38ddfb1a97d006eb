"""The pytest plugin, in sessions of its own that find it by its entry point."""

import pytest

from phasegate import Code, load_machine
from phasegate.runtime.live import LiveTree
from phasegate.testing import paths, simulate
from phasegate.testing.coverage import Coverage

pytest_plugins = ["pytester"]

COVERED = """
    import pytest
    from phasegate.testing import paths, simulate

    @pytest.mark.parametrize("script", paths("task"), ids=str)
    def test_path(script):
        assert simulate("task", script).state == script.state
"""

HAPPY = """
    from phasegate.testing import simulate

    def test_happy():
        assert simulate("standard", ["SUCCESS"] * 4).state == "COMPLETED"
"""


@pytest.fixture
def session(pytester, monkeypatch):
    """Run pytest on some source, with none of the other installed plugins."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(source, *arguments):
        pytester.makepyfile(source)
        # In this process, pytester would unload the modules that were imported lazily, which PyYAML cannot bear.
        return pytester.runpytest_subprocess("-p", "phasegate", *arguments)

    return run


def test_a_session_that_does_not_use_it_imports_nothing_of_phasegate(pytester):
    pytester.makepyfile("""
        import sys

        def test_fails():
            assert False

        def test_clean(pytestconfig):
            assert pytestconfig.pluginmanager.get_plugin("phasegate").__name__ == "pytest_phasegate"
            assert not {"phasegate", "transitions"} & set(sys.modules)
    """)
    result = pytester.runpytest_subprocess("-p", "no:langsmith_plugin")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.no_fnmatch_line("*phasegate coverage*")


def test_the_product_is_left_as_it_was_once_watching_ends():
    before, coverage = dict(vars(LiveTree)), Coverage()
    with coverage.watching():
        simulate("task", ["SUCCESS"])
    simulate("task", ["FAILURE"])
    assert dict(vars(LiveTree)) == before
    assert [table.counts for table in coverage.tables()] == [{("INIT", "SUCCESS"): 1}]


def test_each_test_gets_an_empty_store_and_a_fresh_clock(session):
    session("""
        import pytest
        from phasegate import Run, load_machine

        @pytest.mark.parametrize("again", range(2))
        def test_fixtures(phasegate_store, phasegate_clock, tmp_path, again):
            assert (list(phasegate_store.runs()), phasegate_clock.waits) == ([], [])
            Run.start(load_machine("task"), id="one", store=phasegate_store, clock=phasegate_clock)
            phasegate_clock.sleep(3600)
            assert Run.open(phasegate_store, "one").state == "INIT"
            assert list(tmp_path.iterdir()) == []
    """).assert_outcomes(passed=2)


def test_the_table_shows_what_was_taken_and_missed(session):
    result = session(HAPPY, "--phasegate-cov")
    result.stdout.fnmatch_lines(
        [
            "standard: 4 of 22 cells, 18.1%",
            "  state      SUCCESS  FAILURE  PARTIAL  TIMEOUT  MISSING",
            "  INIT             1   missed   missed   missed   missed",
        ],
        consecutive=True,
    )
    assert result.ret == 0


@pytest.mark.parametrize(("least", "status"), [("18.1", 0), ("18.2", 1)])
def test_fail_under_turns_coverage_on_and_sets_the_exit_status(session, least, status):
    result = session(HAPPY, "--phasegate-cov-fail-under", least)
    result.stdout.fnmatch_lines(["standard: 4 of 22*", *[f"FAILED: Coverage is 18.1%, under {least}%."] * status])
    assert result.ret == status


@pytest.mark.parametrize("least", ["101", "nan"])
def test_fail_under_takes_a_percentage(session, least):
    assert session(HAPPY, f"--phasegate-cov-fail-under={least}").ret == pytest.ExitCode.USAGE_ERROR


def test_exploring_paths_is_no_run_and_no_run_is_a_failure(session):
    source = """
        from phasegate.testing import paths

        def test_explore():
            assert paths("standard")
    """
    result = session(source, "--phasegate-cov-fail-under=0")
    result.stdout.fnmatch_lines(["No test made a run*", "FAILED: With no run*"])
    assert result.ret == 1


def test_collecting_alone_is_not_judged(session):
    assert session(HAPPY, "--phasegate-cov-fail-under=100", "--collect-only").ret == 0


def test_workers_counts_are_added_up(session):
    alone = session(COVERED, "--phasegate-cov-fail-under=100")
    shared = session(COVERED, "--phasegate-cov-fail-under=100", "-p", "xdist", "-n2")
    assert alone.ret == shared.ret == 0
    start = alone.outlines.index("task: 22 of 22 cells, 100%")
    shared.stdout.fnmatch_lines(alone.outlines[start : start + 8], consecutive=True)


def test_every_way_of_moving_a_run_is_counted_and_what_the_engine_writes_is_not(session):
    source = """
        import asyncio
        from phasegate import PermanentError, Run, adrive, load_machine
        from phasegate.runtime.replay import replay
        from phasegate.testing import *

        MACHINE = load_machine("task")

        def test_all(phasegate_store):
            run = Run.start(MACHINE, store=phasegate_store)
            run.report(partial())
            Run.open(phasegate_store, run.id).report(timeout())
            assert replay(phasegate_store, run.id).finding is None
            Run.restore(MACHINE, Run.start(MACHINE).snapshot()).report(missing())
            asyncio.run(adrive(Run.start(MACHINE), dict.fromkeys(MACHINE.states, ScriptedAgent(["SUCCESS"] * 4))))
            simulate(MACHINE, [overruled(), rejected(), PermanentError("No.")])
    """
    session(source, "--phasegate-cov").stdout.fnmatch_lines(
        ["  INIT             1   missed        1        1        1"]
    )


TWO = """
    from phasegate import Run, load_machine
    from phasegate.testing import resume, simulate

    def test_two():
        simulate("standard", ["FAILURE", resume(machine={"extends": "standard", "limits": {"steps": 9}}), "SUCCESS"])
        Run.start(load_machine("task"))
"""


def test_machines_are_told_apart_even_when_they_share_a_name(session):
    session(TWO, "--phasegate-cov").stdout.fnmatch_lines(
        [*["standard (????????): 1 of 22 cells, 4.5%"] * 2, "task: 0 of 22 cells, 0%", "Total: 2 of 66 cells, 3%"]
    )


def test_naming_machines_leaves_out_the_others_and_counts_one_that_never_ran(session):
    result = session(TWO, "--phasegate-cov-machine=standard", "--phasegate-cov-machine=adw")
    result.stdout.fnmatch_lines(
        ["adw: 0 of 21 cells, 0%", "standard: 1 of 22 cells, 4.5%", "Total: 1 of 43 cells, 2.3%"]
    )
    session(TWO, "--phasegate-cov-machine=standart").stderr.fnmatch_lines(["*Did you mean 'standard'?"])


@pytest.mark.parametrize(
    "body", ["run = simulate('task', SCRIPT); assert run.state == 'DONE'", "assert simulate('task', SCRIPT).error"]
)
def test_a_failed_assertion_about_a_run_shows_its_trail(session, body):
    source = f"""
        from phasegate.testing import failure, simulate

        SCRIPT = ["SUCCESS", "SUCCESS", failure(reason="Two \\x1b[2Jtests fail.")]

        def test_it():
            {body}
    """
    session(source).stdout.fnmatch_lines(
        ["*- phasegate run * of task: WORK -*", "*INIT SUCCESS -> WORK*", "*TEST FAILURE -> WORK * Two tests fail."]
    )


def test_a_long_trail_is_cut_and_a_closed_store_does_no_harm(session):
    result = session("""
        from phasegate import Run, Store, load_machine
        from phasegate.testing import partial, simulate

        def test_long():
            assert not simulate("task", [partial(percent=n) for n in range(50)])

        def test_closed(tmp_path):
            with Store(tmp_path / "runs.db") as store:
                run = Run.start(load_machine("task"), store=store)
            assert run.state == "DONE"
    """)
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["?11 earlier entries left out?", "*| INIT reported PARTIAL*", "*of task: INIT*"])


@pytest.mark.parametrize("code", ["SUCCESS", "FAILURE", "PARTIAL", "TIMEOUT", "MISSING"])
def test_each_target_of_a_cell_counts_by_itself(code):
    cells = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
    states = {"A": {"on": cells | {"SUCCESS": "B"}}, "B": {"on": cells | {code: [cells.get(code, "B"), "A"]}}}
    machine, coverage = load_machine({"name": "routes", "states": states}), Coverage()
    with coverage.watching():
        for script in ([*before, last] for before in ([], ["SUCCESS"]) for last in Code):
            simulate(machine, script)
        (table,) = coverage.tables()
        lines = list(table.lines())
        assert lines[0] == "routes: 10 of 11 cells, 90.9%"
        assert lines[4].split() == ["to", "A", *("missed" if each == code else "-" for each in Code)]
        for script in paths(machine):
            simulate(machine, script)
    assert next(coverage.tables()[0].lines()) == "routes: 11 of 11 cells, 100%"
