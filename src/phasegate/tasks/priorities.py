"""Priorities as people write them, on one scale where the lowest number is done first."""

import re

from phasegate.tasks.statuses import names, plain_name

PHASES = "phase|milestone|sprint|iteration|wave"
_SCALE = (
    "critical, urgent, blocker, highest, very high, immediate, asap",
    "high, major, important, must, must have, h, a",
    "medium, med, mid, normal, moderate, should, should have, m, b",
    "low, minor, could, could have, nice to have, l, c",
    "lowest, very low, trivial, someday, backlog, d",
)
_RANKS = {name: float(rank) for rank, listed in enumerate(_SCALE) for name in names(listed)}


def rank_of(written: str) -> float | None:
    """The place of `High`, `P1` or `2 - Medium` on the scale, or None if the words are not known."""
    written = re.sub(r"(?i)priority", "", written)
    if numbered := re.match(r"(?i)\W*p?(\d{1,9})\b", written):
        return float(numbered[1])
    return _RANKS.get(plain_name(written.partition("(")[0]))


def phase_in(written: str, *, is_bare: bool) -> int:
    """A number that sorts `Phase 2` before `Sprint 2.1`, or 0 for other words. If `is_bare`, `2` and `M2` count too."""
    start = rf"(?:.* )?(?:{PHASES})\W*|[a-z]?" if is_bare else rf"\W*(?:{PHASES})[\W_]*"
    found = re.match(rf"(?i)(?:{start})(\d{{1,3}})(?:\.(\d{{1,3}}))?(?![-/]?\d)", written)
    return 1 + 1000 * int(found[1]) + int(found[2] or 0) if found else 0


def rank_in_heading(words: str) -> float | None:
    """The place on the scale of a heading such as `Security (high priority)` or `P1: Search`."""
    said = re.search(r"(?i)\bp\d\b|\w+(?=.priority)|(?<=priority: )\w+", words)
    return rank_of(said[0]) if said else None
