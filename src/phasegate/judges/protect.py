"""`protect`: the files that match its patterns must stay as they were. New files are free.

The scan gets each file that differs, with the change to undo, and `engine/objections.py` overrules from those.
"""

import re
from collections.abc import Iterator

from phasegate.contract.scans import WAY_OUT
from phasegate.execution.context import Context
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.read_only import is_read_only
from phasegate.judges.watcher import Watcher
from phasegate.replies.prompt import quoted_list
from phasegate.text.phrases import clip

_RULE = "Do not change, rename or remove the files that are there and match these patterns. New files are free."
_MOST_VIOLATIONS = 10


class Protect(Judge):
    def briefing(self, context: Context) -> Iterator[str]:
        patterns = context.machine.states[context.position.state].protect
        if patterns and not (context.unprotected or is_read_only(context)):
            yield _RULE
            yield quoted_list(patterns)
            has_tests = any(re.search("test|spec", pattern, re.IGNORECASE) for pattern in patterns)
            yield WAY_OUT if has_tests else "If one of them must change, report MISSING and say why."

    async def examine(self, trial: Trial) -> None:
        if (watcher := trial.watcher) and watcher.state.protect and trial.claim and not trial.result.by:
            watcher.violations = await trial.blocking(lambda: _violations(watcher))


def _violations(watcher: Watcher) -> dict[str, str]:
    changes = watcher.since(watcher.protected)
    paths = [change.path for change in changes if not change.is_new and watcher.is_protected(change.path)]
    patches = (watcher.trees.objects.patch(watcher.protected, watcher.tree, [path], binary=False) for path in paths)
    return {
        watcher.shown(path): clip(watcher.shown(patch.decode(errors="replace")), 3_500)
        for path, patch in zip(paths[:_MOST_VIOLATIONS], patches, strict=False)
    }
