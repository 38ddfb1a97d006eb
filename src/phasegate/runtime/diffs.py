"""What a run, one of its tasks or one of its steps changed in the files. It is read from the trees in the trail."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from attrs import evolve, frozen

from phasegate.contract.exceptions import InvalidArgument, PhasegateError
from phasegate.contract.trail import Entry, Kind
from phasegate.evidence.git import GitError
from phasegate.evidence.patches import FilePatch, file_patches, generated
from phasegate.evidence.trees import Trees
from phasegate.judges.watcher import trees_of
from phasegate.runtime.backlog_view import clone_of
from phasegate.runtime.run import Run, live_of
from phasegate.text.phrases import MASK


@frozen
class Span:
    """The trees before and after a change."""

    before: str
    after: str


class Diffs:
    """Give `trail` if it has been read already. For `span_of`, a stretch that has the tree before will do."""

    def __init__(self, run: Run, trail: Sequence[Entry] | None = None) -> None:
        self._run, self._seen = run, [entry for entry in (run.trail if trail is None else trail) if entry.tree]
        self._clone = clone_of(run)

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
            held = [(n, e.findings.checkout) for n, e in enumerate(self._seen) if e.findings and e.findings.checkout]
            last = -1
            while held and held[-1][1].work:  # The work is out of its clone, so go back to when it was last there.
                last, _ = held.pop()
            # What a merge brought into a backlog's task is not its change.
            return Span(next((each.start for _, each in reversed(held) if each.start), trees[0]), trees[last])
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
        for secret in self._secrets:
            patch = patch.replace(os.fsencode(secret), MASK.encode())
        return patch

    @cached_property
    def _secrets(self) -> list[str]:
        return self._trees.objects.with_marked(live_of(self._run).secrets().values)

    def line_counts(self, span: Span, paths: Sequence[str] = ()) -> dict[str, tuple[int, int] | None]:
        """The lines added to and removed from each file. None for a binary one."""
        return self._readable(span).objects.line_counts(span.before, span.after, paths)

    def stat(self, span: Span, paths: Sequence[str] = ()) -> list[FilePatch]:
        """The same for a person to read. As in git, a renamed file is one file, with only the lines that differ."""
        return file_patches(self._readable(span).objects, span.before, span.after, paths, with_text=False)

    def _readable(self, span: Span) -> Trees:
        if not self._trees.objects.has([span.before, span.after]):
            raise GitError(
                f"The files of the run {self._run.id} cannot be read from {self._trees.folder}.",
                "A diff needs that folder, and the repository that the run worked in.",
            )
        return self._trees

    def span_of(self, entry: Entry) -> Span | None:
        """The trees before and after one entry, if it has both."""
        before = self._before.get(entry.seq)
        return Span(before, entry.tree) if before and entry.tree else None

    def files(self, span: Span, unfolded: Callable[[list[FilePatch]], list[int]] | None = None) -> list[FilePatch]:
        """Every changed file, with secrets masked. `unfolded` picks the places of those whose lines are wanted."""
        objects = self._readable(span).objects
        files = file_patches(objects, span.before, span.after, with_text=unfolded is None)
        # The attributes are those from before the work, so that a change cannot fold itself away.
        seen = () if self._clone and self._run.machine.has_backlog else self._seen
        first = next((entry.tree for entry in seen if entry.tree), span.before)
        by_tools = generated(objects, first, [file.path for file in files])
        files = [evolve(file, is_generated=file.path in by_tools) for file in files]
        if unfolded and (places := unfolded(files)):
            wanted = {(files[place].old_path, files[place].path): place for place in places}
            # Among fewer files git may find other renames. Then it is asked about all of them.
            for paths in ([path for pair in wanted for path in pair], []):
                for read in file_patches(objects, span.before, span.after, paths, with_text=True) if wanted else ():
                    if (place := wanted.pop((read.old_path, read.path), None)) is not None:
                        files[place] = evolve(files[place], text=read.text)
        return list(map(self._masked_file, files))

    def _masked_file(self, file: FilePatch) -> FilePatch:
        path, old_path = (os.fsdecode(self.masked(os.fsencode(name))) for name in (file.path, file.old_path))
        text = file.text and self.masked(os.fsencode(file.text)).decode(errors="replace")
        return evolve(file, path=path, old_path=old_path, text=text)

    @cached_property
    def _before(self) -> dict[int, str | None]:
        return {entry.seq: earlier.tree for earlier, entry in zip(self._seen, self._seen[1:], strict=False)}


def overlook(run: Run, file: Path) -> None:
    """Keep a file that is no part of the work, such as one that holds a report, out of the run's trees."""
    with suppress(PhasegateError):  # Then the look at the work fails too, and says why.
        trees_of(live_of(run).context(run.id)).overlook(file)


def _is_afresh(entries: Sequence[Entry]) -> bool:
    return any(entry.kind is Kind.LOOK and entry.findings and entry.findings.afresh for entry in entries)
