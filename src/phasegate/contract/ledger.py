"""The ledger: every error that a run was told of, one entry for each error code.

An outcome may list errors, each with a code and a severity. They outlive the step that found them: an entry stays open
until an outcome or a person lists its code under `resolves`. The rules read the open entries. A P1 stops the run, a P2
keeps a task from finishing, and a P3 is only shown.

An entry is as severe as the worst of its origins' latest reports, so one child run cannot talk down what another
found. It can also rise, since an agent may call the same problem minor for ever: a P3 in many files becomes a P2, and
a P2 that keeps being reported becomes a P1. A closed entry keeps its counts, so that closing and reopening an error
does not reset them.

A ledger is immutable, like the position that holds it, and may have thousands of entries. `Entries` keeps a changed
copy cheap.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import Any

from attrs import evolve, field, frozen

from phasegate.contract.error_report import ErrorReport, Severity
from phasegate.text.phrases import counted

WIDESPREAD_FILES = 5
"""A P3 in this many files is a P2."""

BLOCKING_REPORTS = 3
"""A P2 that this many outcomes report is a P1."""

DEFAULT_RECOVERY = "Find the cause and put it right, then list this error's code in `resolves`."


def _distinct(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


@frozen
class LedgerEntry:
    """All the reports of one error code."""

    error_code: str
    latest: tuple[ErrorReport, ...] = ()
    """Each origin's latest report, the newest last. A closed entry has none."""
    files: tuple[str, ...] = ()
    messages: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    occurrences: int = 0
    strikes: int = 0
    """How many outcomes reported it while it was P2."""

    @cached_property
    def _leading(self) -> ErrorReport:
        return min(reversed(self.latest), key=lambda report: report.severity)

    @property
    def _earned(self) -> Severity:
        """The severity that was stated, raised if the error is in many files."""
        stated = Severity(self._leading.severity)
        return Severity.P2 if stated is Severity.P3 and len(self.files) >= WIDESPREAD_FILES else stated

    @cached_property
    def severity(self) -> Severity:
        earned = self._earned
        return Severity.P1 if earned is Severity.P2 and self.strikes >= BLOCKING_REPORTS else earned

    @property
    def message(self) -> str:
        """The message of the most severe report. `messages` has them all."""
        return self._leading.message

    @property
    def recovery(self) -> str:
        return self._leading.recovery or DEFAULT_RECOVERY

    def as_report(self) -> ErrorReport:
        """The entry as one report, to hand to a parent run."""
        return evolve(self._leading, recovery=self.recovery, severity=self.severity, files=self.files)

    def to_dict(self) -> dict[str, Any]:
        return self.as_report().to_dict() | {
            "occurrences": self.occurrences,
            "messages": list(self.messages),
            "origins": list(self.origins),
        }

    def _with(self, reports: list[ErrorReport]) -> LedgerEntry:
        """The entry after the reports of one outcome."""
        highest: dict[str | None, ErrorReport] = {}
        for report in reports:
            highest[report.origin] = min(report, highest.get(report.origin, report), key=lambda r: r.severity)
        entry = evolve(
            self,
            latest=(*(report for report in self.latest if report.origin not in highest), *highest.values()),
            files=_distinct(self.files, *(report.files for report in reports)),
            messages=_distinct(self.messages, (report.message for report in reports)),
            origins=_distinct(self.origins, (report.origin for report in reports if report.origin)),
            occurrences=self.occurrences + len(reports),
        )
        return evolve(entry, strikes=entry.strikes + 1) if entry._earned is Severity.P2 else entry


Numbered = tuple[int, LedgerEntry]


class Entries:
    """Immutable entries, numbered from 1 in the order in which their codes were first reported.

    A changed copy shares the settled entries, and copies only the recent ones. Those are settled in their turn once
    they outnumber the square root of the rest, which keeps both kinds of copying small.
    """

    def __init__(self, entries: Iterable[LedgerEntry] = ()) -> None:
        self._settled = {entry.error_code: (number, entry) for number, entry in enumerate(entries, 1)}
        self._recent: dict[str, Numbered] = {}
        self._size = len(self._settled)
        self._open = Counter[str](entry.severity for entry in self if entry.latest)

    def get(self, code: str) -> LedgerEntry | None:
        return numbered[1] if (numbered := self._numbered(code)) else None

    def has_open(self, severity: str) -> bool:
        """Whether an entry of this tier is open. Every step asks, so the answer is kept ready."""
        return self._open.get(severity, 0) > 0

    def updated(self, changed: Iterable[LedgerEntry]) -> Entries:
        """A copy with these in place of the entries that have their codes, or else at the end."""
        new = copy(self)
        new._recent, new._open = self._recent.copy(), self._open.copy()
        for entry in changed:
            number, old = new._numbered(entry.error_code) or (new._size + 1, None)
            new._recent[entry.error_code], new._size = (number, entry), max(number, new._size)
            if old and old.latest:
                new._open[old.severity] -= 1
            if entry.latest:
                new._open[entry.severity] += 1
        if len(new._recent) ** 2 > len(new._settled):
            new._settled, new._recent = new._all(), {}
        return new

    def changed_since(self, earlier: Entries) -> list[Numbered]:
        """The entries that have been changed or added."""
        suspects = self._recent if self._settled is earlier._settled else self._all()
        return [(number, entry) for number, entry in suspects.values() if entry is not earlier.get(entry.error_code)]

    def _numbered(self, code: str) -> Numbered | None:
        return self._recent.get(code) or self._settled.get(code)

    def _all(self) -> dict[str, Numbered]:
        return self._settled | self._recent

    def __iter__(self) -> Iterator[LedgerEntry]:
        return (entry for _, entry in self._all().values())

    def __len__(self) -> int:
        return self._size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entries) and self._all() == other._all()

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))


def _as_entries(given: Iterable[LedgerEntry]) -> Entries:
    return given if isinstance(given, Entries) else Entries(given)


@frozen
class Ledger:
    """An immutable record of errors. Iterating gives the open entries, P1 first."""

    entries: Entries = field(default=Entries(), converter=_as_entries)

    def after(
        self, errors: Iterable[ErrorReport] = (), *, resolves: Iterable[str] = (), origin: str | None = None
    ) -> Ledger:
        """The ledger after one outcome. `origin` goes in front of each report's own."""
        reported: dict[str, list[ErrorReport]] = {}
        for report in errors:
            passed_up = evolve(
                report,
                origin="/".join(filter(None, (origin, report.origin))),
                recovery=report.recovery or DEFAULT_RECOVERY,
            )
            reported.setdefault(report.error_code, []).append(passed_up)
        changed = [(self.entries.get(code) or LedgerEntry(code))._with(reports) for code, reports in reported.items()]
        for code in [resolves] if isinstance(resolves, str) else resolves:
            if code not in reported and (entry := self.entries.get(code)):
                changed.append(evolve(entry, latest=(), files=()))
        return Ledger(self.entries.updated(changed))

    def compacted(self) -> Ledger:
        """The ledger with only the counts of its closed entries, which are all that a rule reads if one reopens."""
        return Ledger(tuple(e if e.latest else evolve(e, messages=(), origins=()) for e in self.entries))

    @cached_property
    def _tiers(self) -> dict[str, tuple[LedgerEntry, ...]]:
        tiers: dict[str, list[LedgerEntry]] = {severity: [] for severity in Severity}
        for entry in self.entries:
            if entry.latest:
                tiers[entry.severity].append(entry)
        return {severity: tuple(entries) for severity, entries in tiers.items()}

    @cached_property
    def open(self) -> tuple[LedgerEntry, ...]:
        """The open entries, P1 first."""
        return sum(self._tiers.values(), ())

    def at(self, severity: str) -> tuple[LedgerEntry, ...]:
        """The open entries of one tier."""
        return self._tiers[severity]

    def __iter__(self) -> Iterator[LedgerEntry]:
        return iter(self.open)

    def view(self, down_to: str = "P3") -> list[str]:
        """The user's view: a line for each open entry. Tiers below `down_to` are only counted."""
        shown = [entry for entry in self.open if entry.severity <= Severity(down_to)]
        lines = [f"{entry.severity}: {entry.message} {entry.recovery}" for entry in shown]
        if hidden := len(self.open) - len(shown):
            lines.append(f"{counted(hidden, 'less severe error')} hidden.")
        return lines
