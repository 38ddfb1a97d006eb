"""Snapshots of the files and the tests. They enter a decision as data, so a replay needs no repository.

A tree here is a git tree: git's id for the content of all the files at one moment. It is not the tree of runs.
"""

from collections.abc import Mapping
from typing import Any

from attrs import Factory, field, frozen

from phasegate.contract.concerns import Concern

NO_CHANGE, STALE_GATE, PATH_VIOLATION = "no-change", "stale-gate", "path-violation"
"""The word that begins the reason for overruling a SUCCESS by `must_change`, by `read_only` and by `protect`."""

FILES_CHANGED = "files-changed"
"""The rule, and its trigger, by which files that changed while a person was asked go through the gates again."""

RED_BASE = "red-base"
"""The name in `Findings.memory` of what is wrong with a backlog's starting commit, if its tasks must mend that."""

WAY_OUT = "Put new tests in new files. If an old test is itself wrong, report MISSING and say why."
IF_NOTHING_TO_DO = "If nothing needs to change, report MISSING and say why."


@frozen
class Checkout:
    """What the clone of a backlog's run holds."""

    base: str = ""
    """The commit that the task's work starts from. Empty until there is a clone."""
    start: str = ""
    """The tree before any work: `base`, and what `setup` left. Empty until `base` has been checked out."""
    work: str = ""
    """A tree of `base` with earlier work merged in, which is still to be checked out."""
    replaces: str = ""
    """The tree of the work before a merge. The clone holds it until `base` has been checked out."""
    is_behind: bool = False
    """Whether the branch's tip is to be merged in before the next step."""
    has_resolved: bool = False
    """Whether the branch's tip has been merged in since LAND first sent the task back."""
    marked: tuple[str, ...] = ()
    """The files that the latest merge left conflict markers in."""
    overridden: tuple[str, ...] = ()
    """The files that could not be merged, and were given the branch's version."""
    kept: str = ""
    """The git ref that keeps the task's own version of the `overridden` files."""
    own_side: str = field(default="", kw_only=True)
    """The tree of the work before the latest merge, if that had conflicts."""
    is_given_up: bool = False
    """Whether the work is to be put under a ref before the next step, and the clone made anew at the branch's tip."""

    @property
    def is_unready(self) -> bool:
        return bool(self.base and (self.is_behind or self.is_given_up or self.work or not self.start))

    @property
    def is_resolving(self) -> bool:
        return self.is_behind or self.has_resolved


@frozen
class Findings:
    """How a snapshot of the files compares with the earlier ones that the run remembers."""

    unsealed: tuple[str, ...] = ()
    """The first few paths that have changed since a read-only state passed the files."""
    violations: Mapping[str, str] = field(factory=dict, hash=False)
    """The first few protected files that are not as they were, each with the change to undo."""
    protected: str | None = None
    """The tree that holds the protected files from now on, if a change to one was accepted."""
    rebased: Mapping[str, str] = field(factory=dict, hash=False)
    """The trees that take the place of those that the task is measured from, after a change that is not its own."""
    summary: tuple[str, ...] = ()
    """A line for each of the first few files that the task has changed, if that list is not what it was."""
    tests: Mapping[str, str] = field(factory=dict, hash=False)
    """The digest of the list of tests that ran, for each state whose command was run."""
    afresh: bool = False
    """Whether the task is measured from this tree."""
    checkout: Checkout | None = None
    """What a backlog's clone holds from here on."""
    memory: Mapping[str, str] = field(factory=dict, hash=False)
    """What each judge wants to remember from here on, if that has changed."""
    concerns: tuple[Concern, ...] = ()
    """The concerns that the judges raised about these files."""
    accepts: Mapping[str, str] = field(factory=dict, hash=False)
    """For a join, why its children accepted each concern that all their reviewers did."""
    unapproved: tuple[str, ...] = ()
    """The first few paths that differ from the files that a person has just approved."""


@frozen
class Scan:
    """A snapshot of the files, and what has changed in it."""

    tree: str
    changed: tuple[str, ...] = ()
    """The first paths that differ from the tree before."""
    findings: Findings = Factory(Findings)

    @property
    def facts(self) -> dict[str, Any]:
        """The fields of an `Entry` that record the snapshot."""
        return {
            "tree": self.tree,
            "changed": self.changed,
            "findings": self.findings if self.findings != Findings() else None,
        }


@frozen
class FileBriefing:
    """What a step is told of the files."""

    changed: tuple[str, ...] = ()
    """A line for each file that the task has changed."""
    unjudged: bool = False
    """Whether the work was reported, and git then failed."""
    checkout: Checkout | None = None
    """What the step's clone holds, if it has one."""
    concerns: tuple[Concern, ...] = ()
    """The open concerns that the step's SUCCESS must accept."""
