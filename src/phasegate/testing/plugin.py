"""The pytest hooks behind `--phasegate-cov`. `pytest_phasegate` registers them only when it is asked for."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import pytest

from phasegate.contract.exceptions import MachineError
from phasegate.definition import load_machine
from phasegate.testing.coverage import Coverage, Table, percent
from phasegate.workflow.importing import workflow_named

_KEY = "phasegate_coverage"


class CoveragePlugin:
    def __init__(self, config: pytest.Config, least: float | None, machines: Iterable[str]) -> None:
        if least is not None and not 0 <= least <= 100:
            raise pytest.UsageError(f"--phasegate-cov-fail-under takes a percentage from 0 to 100, not {least:g}.")
        try:
            self._only = [flow.machine if (flow := workflow_named(name)) else load_machine(name) for name in machines]
        except MachineError as error:
            raise pytest.UsageError(f"--phasegate-cov-machine: {error}") from None
        self._least, self._coverage = least, Coverage()
        self._tables: list[Table] | None = None
        self._shortfall = ""
        watch = ExitStack()
        watch.enter_context(self._coverage.watching())
        config.add_cleanup(watch.close)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Take what a worker of pytest-xdist counted. One that crashed has nothing to give."""
        self._coverage.merge(getattr(node, "workeroutput", {}).pop(_KEY, {}))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output[_KEY] = self._coverage.export()
        elif not session.config.option.collectonly:
            self._tables = self._coverage.tables(self._only)
            self._shortfall = self._judge(self._tables)
            if self._shortfall and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _judge(self, tables: list[Table]) -> str:
        if self._least is None:
            return ""
        if not tables:
            return f"With no run, coverage cannot reach {self._least:g}%."
        taken, total = _sums(tables)
        return f"Coverage is {percent(taken, total)}, under {self._least:g}%." * (100 * taken < self._least * total)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._tables is None:
            return
        write = terminalreporter.write_line
        terminalreporter.section("phasegate coverage")
        for table in self._tables:
            write("\n".join(table.lines()))
        if len(self._tables) > 1:
            taken, total = _sums(self._tables)
            write(f"Total: {taken} of {total} cells, {percent(taken, total)}")
        elif not self._tables:
            write("No test made a run in pytest's own process.")
        if self._shortfall:
            write(f"FAILED: {self._shortfall}", red=True, bold=True)


def _sums(tables: list[Table]) -> tuple[int, int]:
    return sum(table.taken for table in tables), sum(table.total for table in tables)
