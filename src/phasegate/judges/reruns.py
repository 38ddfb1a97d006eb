"""Run a `keep_tests` state's command again, in a copy of the work where some of the files are different."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from attrs import evolve, frozen

from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import DEFAULT_TIMEOUT, State
from phasegate.evidence.baselines import function_of
from phasegate.evidence.cases import OMITS_FILES, BadReport, Case
from phasegate.evidence.copies import Copy, copy_of
from phasegate.evidence.git import Repository
from phasegate.evidence.import_paths import import_paths
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.turns import gate_turn
from phasegate.execution.workspace import Workspace
from phasegate.judges.watcher import own_files
from phasegate.storage.folder import file_name
from phasegate.text.phrases import one_line


class NotRun(BadReport):
    """The command takes no notice of the files that were put in the copy."""


class _InCopy(Workspace):
    """The workspace of a command that runs in a copy. With no log, its output is not shown either."""

    def __init__(self, rerun: "Rerun", log: str | None) -> None:
        step = evolve(rerun.attempt.step, state=rerun.state.name, kind="run")
        super().__init__(rerun.context, step, rerun.attempt.watch, log or os.devnull)
        self._rerun, self._is_silent, self.cwd = rerun, not log, Path(rerun.copy.moved(str(self.cwd.resolve())))

    def _put(self, chunk: bytes) -> None:
        if not self._is_silent:
            super()._put(chunk)

    def _environment(self) -> Mapping[str, str]:
        return self._rerun.copy.environment(super()._environment(), self._rerun.imports) | {"PWD": str(self.cwd)}


@frozen
class Rerun:
    attempt: Attempt
    context: Context
    state: State
    copy: Copy
    prefix: str
    """The way from the copy's top to the run's working directory."""
    imports: Sequence[Path]

    @property
    def tree_prefix(self) -> str:
        """The way to where the paths of the run's git trees start. A backlog's hold the whole clone."""
        return "" if self.context.clone else self.prefix

    def report(self, purpose: str | None) -> list[Case]:
        """Run the command, with a log that is named for its purpose, or with none. Raises `BadReport`."""
        assert self.state.command
        log = purpose and f"{self.context.position.step:04}-{file_name(self.state.name)}-{purpose}.log"
        with closing(_InCopy(self, log)) as workspace, gate_turn(self.attempt):
            if not (workspace.cwd.is_dir() and workspace.cwd.is_relative_to(self.copy.top)):
                raise BadReport("The command's folder is not in the copy.")
            status = workspace.execute(self.state.command, self.state.timeout or DEFAULT_TIMEOUT).status
            if status is None:
                raise BadReport("The command was ended at its time limit.")
            cases = workspace.report()
            if status and cases and all(case.omits_files and not case.is_red for case in cases):
                raise BadReport(f"The command failed, and no test did. {OMITS_FILES}")
            return cases

    def report_of(self, paths: Iterable[str], usual: Sequence[Case], purpose: str | None) -> list[Case]:
        """The same, once it is shown that the command ran the copy's files at `paths`, which this may remove.

        A command that goes to an absolute folder would pass on the work's own tests. So a report that is just like
        the `usual` one counts only if it changes when those files are taken away.
        """
        cases = self.report(purpose)
        if _shape(cases) == _shape(usual):
            self.copy.remove(paths)
            try:
                without = self.report(None)
            except BadReport:
                return cases
            if _shape(without) == _shape(cases):
                raise NotRun("The command reports the same without those files, so it did not run them.")
        return cases


def _shape(cases: Sequence[Case]) -> object:
    return Counter((function_of(case.id), case.ending) for case in cases)


@contextmanager
def rerun(attempt: Attempt, context: Context, state: State) -> Iterator[Rerun]:
    """A copy of the context's checkout. Any failure to make it or to run in it raises `BadReport`."""
    if clone := context.clone:  # Its own variables have the folders that Python imports from.
        top, prefix, imports = clone.top, clone.subfolder, []
    else:
        repository = Repository.find(context.cwd)
        top, prefix, imports = repository.top, repository.prefix, import_paths(repository)
    try:
        with copy_of(top, [*own_files(context), context.trees_folder]) as copy:
            yield Rerun(attempt, context, state, copy, prefix, imports)
    except (OSError, InvalidArgument) as error:
        raise BadReport(f"The command could not be run in a copy: {one_line(str(error), 300).rstrip('.')}.") from error
