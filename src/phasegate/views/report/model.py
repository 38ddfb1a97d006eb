"""A report as data. Any text in it may be an agent's, so whatever draws it must keep it from being read as markup."""

from collections.abc import Sequence

from attrs import frozen

HEADINGS = ("Task", "Result", "Commit", "Change", "Cost", "Time", "Title")
SKIPPED = "Skipped"
"""The kind of remark that says why a task was skipped."""


@frozen
class Line:
    """One task. A cell that does not apply to it is `-`."""

    task: str
    result: str
    commit: str
    change: str
    cost: str
    time: str
    title: str
    status: str
    """The task's `Status`, of which `result` is the wording."""

    @property
    def cells(self) -> tuple[str, ...]:
        """In the order of `HEADINGS`."""
        return self.task, self.result, self.commit, self.change, self.cost, self.time, self.title


@frozen
class Remark:
    """Something that deserves a look."""

    kind: str
    """Such as `Concern` or `Conflict`."""
    whose: str
    """The task or child run. Empty for the run itself."""
    text: str
    details: Sequence[str] = ()
    local: str = ""
    """A further sentence that names a folder of this computer, and so is of no use elsewhere."""


@frozen
class Advice:
    sentence: str
    commands: Sequence[str] = ()


@frozen
class Report:
    lines: Sequence[Line]
    total: str
    """Such as `3 done, 1 stopped, 2 left. 34 steps, 1 overruled, in 12m of work, for $4.10.`"""
    remarks: Sequence[Remark]
    branch: Sequence[Advice]
    """How a backlog's branch stands, and how to merge it."""
