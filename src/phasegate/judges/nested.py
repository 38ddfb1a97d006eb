"""In a backlog, no work may be inside a submodule or a nested repository, since a commit holds no file of either."""

from phasegate.judges.judge import Judge, Trial
from phasegate.text.phrases import printable

_MOST_NAMED = 20
_REMEDY = (
    "None of that can land, committed or not. Undo each change to a submodule, and delete the `.git` of a nested "
    "repository whose files belong to the work. If the task needs a change to a submodule, report MISSING and say what."
)


class Nested(Judge):
    async def examine(self, trial: Trial) -> None:
        clone, base = trial.attempt.context.clone, trial.base_of_work
        if not (clone and base):
            return
        if found := await trial.blocking(lambda: clone.own.nested_work(base)):
            trial.object("nested", [*map(printable, found[:_MOST_NAMED]), _REMEDY])
