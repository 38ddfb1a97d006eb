"""`hidden_tests`: tests that no agent has seen are laid over a copy of the work, and must pass.

Nothing that is recorded or logged holds their text, their messages, their parameters or the path of their folder.
"""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from phasegate.definition.machine import State
from phasegate.evidence.baselines import function_of
from phasegate.evidence.cases import BadReport, Case, Ending
from phasegate.evidence.git import GitError, Repository
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.judges.reruns import rerun
from phasegate.text.phrases import clip, counted

_OF_TASKS = "tasks"
_MOST_NAMED = 20


def hidden_failures(
    attempt: Attempt, context: Context, state: State, tasks: Collection[str], usual: Sequence[Case] | None = None
) -> list[str]:
    """What to tell the agent, if anything. `usual` is the report without them, which is taken if it is not given."""
    if not (files := _files(context, state, tasks)):
        return []
    try:
        with rerun(attempt, context, state) as again:
            usual = again.report(None) if usual is None else usual
            for path, file in files.items():
                shutil.copymode(file, again.copy.write(again.prefix + path, file.read_bytes()))
            cases = again.report_of([again.prefix + path for path in files], usual, None)
    except BadReport as error:
        cause = "They could not be laid over a copy of the work." if error.__cause__ else str(error)
        return [f"The hidden tests could not be run. {cause} If the work is not the cause, report MISSING."]
    known = {(case.id, case.ending) for case in usual}
    bad = [case for case in cases if case.ending is not Ending.PASSED and (case.id, case.ending) not in known]
    if not bad:
        return [] if cases else ["The report of the hidden tests holds no test."]
    names = [clip(name, 200) for name in dict.fromkeys(function_of(case.id) for case in bad)][:_MOST_NAMED]
    remedy = "Make the code do what the task asks for every input, not only for those of the tests that you can see."
    return ["\n".join([f"{counted(len(bad), 'hidden test')} did not pass:", *names, remedy])]


def _files(context: Context, state: State, tasks: Collection[str]) -> dict[str, Path]:
    """Each file to lay over the work, by its path from the working directory. A task's own come last."""
    assert state.hidden_tests
    start = Path(context.tree.root.assignment.cwd)
    folder = (start / Path(state.hidden_tests).expanduser()).resolve()
    repository = context.clone.repository if context.clone else Repository.find(start)
    if not folder.is_dir() or repository.way_to(folder):
        raise GitError(f"The `hidden_tests` of {state.name} must name a folder that exists, outside the repository.")
    own = [path for task in tasks for path in folder.glob(f"{_OF_TASKS}/*") if path.name == task]
    return {
        way.as_posix(): file
        for root in (folder, *own)
        for file in sorted(root.rglob("*"))
        if file.is_file()
        and "__pycache__" not in (way := file.relative_to(root)).parts
        and (root != folder or way.parts[0] != _OF_TASKS)
    }
