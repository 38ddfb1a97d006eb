"""What a run, one of its tasks or one of its steps changed in the files. It is read from the trees in the trail."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from attrs import frozen

from phasegate.contract.exceptions import InvalidArgument, PhasegateError
from phasegate.contract.trail import Entry, Kind
from phasegate.evidence.git import GitError
from phasegate.evidence.trees import Trees
from phasegate.execution.masking import MASK, secrets_of_tree
from phasegate.judges.watcher import trees_of
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.text.phrases import clip

_LONGEST_SHOWN = 20_000


@frozen
class Span:
    """The trees before and after a change."""

    before: str
    after: str


class Diffs:
    """Give `trail` if it has been read already. For `shown`, a stretch that has the tree before will do."""

    def __init__(self, run: Run, trail: Sequence[Entry] | None = None) -> None:
        self._run, self._seen = run, [entry for entry in (run.trail if trail is None else trail) if entry.tree]
        self._clone = live_of(run).clone(live_of(run).tree, node_of(run))

    @cached_property
    def _trees(self) -> Trees:
        context = live_of(self._run).context(self._run.id)
        # A backlog's trees are those of whole clones, which may be gone by now.
        return Trees(self._clone.repository.top, context.trees_folder) if self._clone else trees_of(context)

    def span(self, *, step: int | None = None, task: int | None = None) -> Span:
        """The first and last trees of one step, of one task, or else of the whole run."""
        if self._clone and self._run.machine.has_backlog and step is None:
            if task is not None:
                raise InvalidArgument("Each task of a backlog is a run of its own.", f"Name it as {self._run.id}/ID.")
            return Span(*self._clone.landed_range())
        if not self._seen:
            why = "has not looked at the files yet" if self._run.machine.watches else "does not watch the files"
            raise InvalidArgument(
                f"The run {self._run.id} {why}, so it has no diff.",
                "A machine watches them if it has `must_change`, `read_only`, `protect` or `keep_tests`.",
            )
        trees = [entry.tree or "" for entry in self._seen]
        if step is None and task is None:
            # What a merge brought into a backlog's task is not its change.
            starts = [found.checkout.start for entry in self._seen if (found := entry.findings) and found.checkout]
            return Span(next(filter(None, reversed(starts)), trees[0]), trees[-1])
        own = [n for n, e in enumerate(self._seen) if e.step and (e.task == task if step is None else e.step == step)]
        if not own:
            what = f"task {task}" if step is None else f"step {step}"
            raise InvalidArgument(f"The run has no finished attempt at {what}.", "`phasegate log` shows its steps.")
        last = own[-1]
        if step is None and _is_afresh(self._seen[last + 1 : last + 2]):
            last += 1  # A skipped task leaves what was there when it was skipped.
        return Span(trees[max(own[0] - 1, 0)], trees[last])

    def until_now(self, span: Span) -> Span:
        """The span, ending in the files as they now are."""
        return Span(span.before, self._trees.take())

    def patch(self, span: Span, paths: Sequence[str] = ()) -> bytes:
        """The change, in the form that `git apply` takes. Raises `GitError` if the repository is gone."""
        return self._readable(span).patch(span.before, span.after, paths)

    def masked(self, patch: bytes) -> bytes:
        """A patch without the secrets that were found as its files were recorded, or those that are known here."""
        secrets = {*self._trees.objects.marked_secrets(), *secrets_of_tree(live_of(self._run).tree).values}
        for secret in sorted(secrets, key=len, reverse=True):
            patch = patch.replace(os.fsencode(secret), MASK.encode())
        return patch

    def line_counts(self, span: Span, paths: Sequence[str] = ()) -> dict[str, tuple[int, int] | None]:
        """The lines added to and removed from each file. None for a binary one."""
        return self._readable(span).objects.line_counts(span.before, span.after, paths)

    def _readable(self, span: Span) -> Trees:
        if not self._trees.objects.has([span.before, span.after]):
            raise GitError(
                f"The files of the run {self._run.id} cannot be read from {self._trees.folder}.",
                "A diff needs that folder, and the repository that the run worked in.",
            )
        return self._trees

    def shown(self, entry: Entry) -> str:
        """An entry's change for a person to read: clipped, with secrets masked. Empty if none can be had."""
        before = self._before.get(entry.seq)
        return self.shown_span(Span(before, entry.tree)) if entry.changed and before and entry.tree else ""

    def shown_span(self, span: Span) -> str:
        """The same for any two of the run's trees."""
        try:
            patch = self.masked(self._trees.patch(span.before, span.after, binary=False)).decode(errors="replace")
        except PhasegateError:
            return ""
        return clip(patch, _LONGEST_SHOWN)

    @cached_property
    def _before(self) -> dict[int, str | None]:
        return {entry.seq: earlier.tree for earlier, entry in zip(self._seen, self._seen[1:], strict=False)}


def overlook(run: Run, file: Path) -> None:
    """Keep a file that is no part of the work, such as one that holds a report, out of the run's trees."""
    with suppress(PhasegateError):  # Then the look at the work fails too, and says why.
        trees_of(live_of(run).context(run.id)).overlook(file)


def _is_afresh(entries: Sequence[Entry]) -> bool:
    return any(entry.kind is Kind.LOOK and entry.findings and entry.findings.afresh for entry in entries)
