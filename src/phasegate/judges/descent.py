"""In a backlog, a clone's HEAD must still descend from its base. If not, its files would undo what has landed."""

from phasegate.evidence.git import GitError
from phasegate.judges.judge import Judge, Trial


class Descent(Judge):
    async def examine(self, trial: Trial) -> None:
        clone, base = trial.attempt.context.clone, trial.base_of_work
        if not (clone and base):
            return
        if await trial.blocking(lambda: clone.own.descends_from(base)):
            return
        if await trial.blocking(lambda: clone.own.is_damaged(base)):
            raise GitError(f"The git data of the clone {clone.top} is damaged.")
        objection = (
            f"HEAD no longer descends from {base[:10]}, where this work began, so these files would undo earlier "
            f"commits. Commit what you have, run `git merge {base[:12]}`, and report again."
        )
        trial.object("descent", [objection])
