"""In a backlog, no line of the work may hold a known secret, unless the commit that it starts from does already."""

from collections.abc import Iterator
from functools import cache

from phasegate.definition.backlog import LAND
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.watcher import Watcher


class NoSecrets(Judge):
    async def examine(self, trial: Trial) -> None:
        context, watcher = trial.attempt.context, trial.watcher
        applies = context.clone and context.secrets.values and not context.unprotected
        if applies and watcher and trial.claim and context.position.state != LAND:
            trial.object("no_secrets", await trial.blocking(lambda: list(dict.fromkeys(_problems(watcher)))))


def _problems(watcher: Watcher) -> Iterator[str]:
    objects, secrets, checkout = watcher.trees.objects, watcher.context.secrets, watcher.files.checkout
    is_in_base = cache(lambda value: bool(objects.holders([value], checkout.base)))
    paths = [change.path for change in watcher.since(checkout.start)]
    for path, line, value in objects.find(secrets.values, watcher.tree, paths):
        if not is_in_base(value):
            yield (
                f"Line {line} of {watcher.shown(path)} holds the secret {secrets.name_of(value)}, and would be "
                "committed. Read it from the environment instead, or have git ignore the file."
            )
