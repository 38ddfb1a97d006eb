"""Snapshot the files, and compare that with the snapshots that the run remembers. Any of it may raise `GitError`.

A `tree` here is a git tree: git's id for one snapshot. It has nothing to do with the tree of runs.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from phasegate.contract.concerns import Concern
from phasegate.contract.scans import Findings, Scan
from phasegate.evidence.baselines import Baseline
from phasegate.evidence.objects import Change
from phasegate.evidence.patterns import TEST_FILES, composed, is_source, matches
from phasegate.evidence.test_side import Sides
from phasegate.evidence.trees import Trees
from phasegate.evidence.work import Work
from phasegate.execution.context import Context
from phasegate.execution.shelter import shelter
from phasegate.judges.suites import baselines_of
from phasegate.storage.advice import storage_error
from phasegate.storage.folder import make_private_folder
from phasegate.text.phrases import clip, printable

MOST_CHANGED = 200
"""An entry's `changed` has at most this many paths. Its git tree has the rest."""
_MOST_NAMED, _MOST_LISTED = 20, 30


def trees_of(context: Context) -> Trees:
    """The snapshots of the run's working directory or, in a backlog, of its whole clone. This makes nothing."""
    if clone := context.clone:
        backlog, checkout = context.tree.root.machine.backlog, context.position.files.checkout
        copies = [clone.subfolder + name for name in (backlog.copy if backlog else ())]
        only_looks, restored = context.only_looks, checkout.work if checkout.start else ""
        return Work(clone.top, context.trees_folder, clone.repository, copies, only_looks=only_looks, restored=restored)
    return Trees(context.cwd, context.trees_folder, own_files(context))


def own_files(context: Context) -> list[Path]:
    """The store and its companions, which may be inside the working directory."""
    store = context.folder.store if context.folder else None
    return [Path(f"{store}{suffix}") for suffix in ("", "-wal", "-shm", "-journal", "-files")] if store else []


class Watcher:
    """One scan in the making: `take` a snapshot, `set_aside` what is not the task's work, then get the `scan`."""

    def __init__(self, context: Context) -> None:
        self.context, self.files = context, context.position.files
        self.state = context.machine.states[context.position.state]
        self.trees = trees_of(context)
        self.trees.repository  # noqa: B018 (no folder is made where there is no repository)
        try:
            make_private_folder(context.store_folder)
        except OSError as error:
            raise storage_error(context.trees_folder, error) from error
        shelter(context.store_folder)
        self.baselines = baselines_of(context)
        self.tree = self.files.tree
        self.protected = self.files.protected
        # What the judges add to the scan. `Findings` says what each holds.
        self.violations: Mapping[str, str] = {}
        self.tests: dict[str, str] = {}
        self.concerns: dict[str, Concern] = {}
        self.accepts: Mapping[str, str] = {}
        self.unapproved: tuple[str, ...] = ()
        self.memory = dict(self.files.memory)
        self._rebased = {tree: tree for tree in (self.files.start, *self.files.entered.values()) if tree}
        self._compared: dict[tuple[str, str], list[Change]] = {}

    @property
    def sides(self) -> Sides:
        """Which files are tests, by the `tests` patterns of this run and of those above it."""
        context = self.context
        patterns = tuple(pattern for run in context.tree.lineage(context.run) for pattern in run.machine.tests)
        return Sides(self.trees.objects, patterns, context.clone.subfolder if context.clone else "")

    def take(self) -> list[Change]:
        """Take a snapshot, and say how it differs from the one before."""
        before, self.tree = self.tree, self.trees.take()
        changes = self.since(before)
        self.trees.objects.mark_secrets(self.context.secrets.values, before, self.tree, [c.path for c in changes])
        return changes

    def since(self, tree: str) -> list[Change]:
        if (pair := (tree, self.tree)) not in self._compared:
            self._compared[pair] = self.trees.objects.changes(*pair) if tree else []
        return self._compared[pair]

    def leave_out_untracked(self, changes: Sequence[Change], *, rewritten: bool = False) -> list[Change]:
        """Stop watching the untracked files that these changes made, or else rewrote. Gives the other changes."""
        if isinstance(self.trees, Work):
            self.trees.disown()
        candidates = [change for change in changes if change.is_new or (rewritten and not change.is_removed)]
        tracked = self.trees.tracked() if candidates else set()
        if not (untracked := {change for change in candidates if change.path not in tracked}):
            return list(changes)
        self.trees.leave_out(list(untracked))
        self.tree = self.trees.take()
        return [change for change in changes if change not in untracked]

    def set_aside(self, changes: Sequence[Change]) -> None:
        """Take these changes to have been there when the task started."""
        self._rebased = {old: self.trees.objects.with_changes(new, changes) for old, new in self._rebased.items()}
        self.accept(changes)

    def accept(self, changes: Iterable[Change], *, over_violations: bool = False) -> None:
        """Protect the files as these changes left them. New files stay free, and so does a violation stay one."""
        if not (guarded := [change for change in changes if self._is_guarded(change.path)]):
            return
        differing = {change.path: change for change in self.since(self.protected)}
        accepted = [
            differing[change.path]
            for change in guarded
            if change.path in differing
            and not differing[change.path].is_new
            and (over_violations or differing[change.path].old == change.old)
        ]
        self.protected = self.trees.objects.with_changes(self.protected, accepted)

    def protect_new_files(self) -> None:
        """Protect from later states the new files that this state's own patterns leave it free to change."""
        made = [change for change in self.since(self.protected) if change.is_new and self._is_guarded(change.path)]
        free = [change for change in made if not self.is_protected(change.path)]
        self.protected = self.trees.objects.with_changes(self.protected, free)

    def is_protected(self, path: str) -> bool:
        return not self.context.unprotected and self._matches(self.state.protect, path)

    def _is_guarded(self, path: str) -> bool:
        """Whether any state protects the file."""
        return any(self._matches(patterns, path) for patterns in self.context.machine.protections)

    def _matches(self, patterns: tuple[str, ...], path: str) -> bool:
        """Patterns start from the working directory, which may be only a part of a backlog's tree."""
        path, within = composed(path), composed(self.context.clone.subfolder if self.context.clone else "")
        return path.startswith(within) and matches(patterns, path.removeprefix(within))

    def free(self, paths: Iterable[str]) -> None:
        """Stop protecting these files, as if the task had made them."""
        absent = f"0 {'0' * len(self.tree)}"
        self.protected = self.trees.objects.with_changes(self.protected, [Change(p, "", absent) for p in paths])

    def concern(self, name: str, evidence: Iterable[str], state: str = "") -> None:
        """Raise a concern, or add evidence to one that this scan has raised."""
        earlier = self.concerns[name].evidence if name in self.concerns else ()
        if items := list(dict.fromkeys([*earlier, *(clip(self.shown(item), 3_000) for item in evidence)])):
            if len(items) > _MOST_LISTED:
                items[_MOST_LISTED:] = [f"and {len(items) - _MOST_LISTED:,} more"]
            self.concerns[name] = Concern(name, tuple(items), state)

    @property
    def new_memory(self) -> dict[str, str]:
        return {name: text for name, text in self.memory.items() if text != self.files.memory.get(name)}

    def scan(self) -> Scan:
        files = self.files
        rebased = {old: new for old, new in self._rebased.items() if old != new}
        findings = Findings(
            unsealed=self._paths(self.since(files.seal.tree)[:_MOST_NAMED]) if files.seal else (),
            violations=self.violations,
            protected=self.protected if self.protected != files.protected else None,
            rebased=rebased,
            summary=self._summary(rebased.get(files.start, files.start)) if rebased or self.tree != files.tree else (),
            tests=self.tests,
            memory=self.new_memory,
            concerns=tuple(self.concerns.values()),
            accepts=self.accepts,
            unapproved=self.unapproved,
        )
        return Scan(self.tree, self._paths(self.since(files.tree)[:MOST_CHANGED]), findings)

    def _summary(self, start: str) -> tuple[str, ...]:
        """The task's changes, first those to files that held tests, since a reviewer most needs to see them."""
        if not (changes := self.since(start)):
            return ()
        old = [change.path for change in changes if not change.is_new]
        held = {path for path in old if matches(TEST_FILES, path) and is_source(path)}
        for digest in self.files.baselines.values() if old else ():
            held |= self.baseline(digest).holders(old)
        listed = sorted(changes, key=lambda change: change.path not in held)[:_MOST_LISTED]
        counts = self.trees.objects.line_counts(start, self.tree, [change.path for change in listed])
        lines = [self._line(change, counts[change.path], change.path in held) for change in listed]
        return (*lines, *([f"and {len(changes) - len(listed):,} more"] if len(changes) > len(listed) else []))

    def _line(self, change: Change, counts: tuple[int, int] | None, held_tests: bool) -> str:
        how = ["new"] if change.is_new else ["removed"] if change.is_removed else []
        how += ["+{} -{}".format(*counts) if counts else "binary", *(["held tests before"] if held_tests else [])]
        return f"{self.shown(change.path)} ({', '.join(how)})"

    def baseline(self, digest: str | None) -> Baseline:
        return self.baselines.load(digest) if digest else Baseline()

    def _paths(self, changes: Iterable[Change]) -> tuple[str, ...]:
        return tuple(self.shown(change.path) for change in changes)

    def shown(self, text: str) -> str:
        """The text as it may be recorded: printable, and with no secret."""
        return self.context.secrets.text(printable(text))
