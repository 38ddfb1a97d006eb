"""What a run remembers of the files. A tree here is a git tree: git's id for all of them at one moment."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum

from attrs import Factory, evolve, frozen

from phasegate.contract.concerns import Concern
from phasegate.contract.events import Report
from phasegate.contract.scans import Checkout, Scan


class Due(StrEnum):
    """Why the files must be scanned before the next step."""

    AFRESH = "afresh"
    """The task starts from whatever is there."""
    STOPPED = "stopped"
    """Whatever has changed was changed by a person, while the run was stopped."""
    PLAIN = "plain"
    """Children are about to start, or an attempt before a stop may have changed them unseen."""


@frozen
class Seal:
    """The files that the read-only states in a row are all to pass, and the first of those states."""

    state: str
    tree: str
    broken_by: tuple[str, ...] = ()
    """The first few paths that differed from its tree at the latest scan."""


@frozen
class Files:
    tree: str = ""
    """The latest scan's tree. Empty before the first scan, and in a simulation."""
    start: str = ""
    """The tree that the task started from."""
    protected: str = ""
    """The tree that holds the protected files as they must be."""
    entered: Mapping[str, str] = Factory(dict)
    """The tree with which each `must_change` state was first entered in this task."""
    seal: Seal | None = None
    summary: tuple[str, ...] = ()
    """A line for each file that the task has changed."""
    due: Due | None = None
    unseen: bool = False
    """Whether work may have been done since the latest tree."""
    waived: bool = False
    """Whether a person has waived `must_change` for this task."""
    unprotected: bool = False
    baselines: Mapping[str, str] = Factory(dict)
    """For each `keep_tests` state, the digest of the list of tests that must go on running."""
    passed: Mapping[str, str] = Factory(dict)
    """The same for the latest report that passed in this task."""
    adds_tests: bool = False
    """Whether a state with its own `protect` has passed since the baselines were taken."""
    had_baseline: bool = False
    unjudged: Report | None = None
    """What the current step reported before git failed. The next attempt only judges it."""
    checkout: Checkout = Factory(Checkout)
    memory: Mapping[str, str] = Factory(dict)
    """What each judge has asked to remember, under its name. The engine only keeps it."""
    concerns: tuple[Concern, ...] = ()
    """Those of the task under way, open or accepted."""
    earlier_concerns: tuple[Concern, ...] = ()
    """Those with which earlier tasks ended."""

    def seeing(self, scan: Scan) -> Files:
        """What the run remembers once it has taken in a scan."""
        found, tree = scan.findings, scan.tree
        seen = evolve(self, tree=tree, due=None, unseen=False, checkout=found.checkout or self.checkout)
        seen = evolve(seen, memory={**self.memory, **found.memory})
        if found.afresh and found.checkout:  # The clone has been given another base, which has its own tests.
            seen = evolve(seen, baselines={}, had_baseline=False)
        if found.afresh:
            seal = self.seal and Seal(self.seal.state, tree)
            return evolve(
                seen, start=tree, protected=tree, entered=dict.fromkeys(self.entered, tree), seal=seal, summary=()
            )
        return evolve(
            seen,
            start=found.rebased.get(self.start, self.start),
            protected=found.protected or self.protected,
            entered={state: found.rebased.get(first, first) for state, first in self.entered.items()},
            seal=self.seal and evolve(self.seal, broken_by=found.unsealed),
            summary=found.summary if tree != self.tree or found.rebased or found.summary else self.summary,
        )

    def for_next_task(self, *, skipped: bool) -> Files:
        """The report that passed one task is the next one's baseline. After a skipped task there is none."""
        return Files(
            self.tree,
            start=self.tree,
            protected=self.tree,
            due=Due.AFRESH if skipped else self.due,
            unseen=self.unseen,
            baselines={} if skipped else {**self.baselines, **self.passed},
            had_baseline=self.had_baseline,
            checkout=self.checkout,
            memory=self.memory,
        )


NO_FILES = Files()
"""What a run remembers if its machine does not watch the files."""
