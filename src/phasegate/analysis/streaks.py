"""The part of a run's counters that the failure and timeout limits read, in a form that a search can use as a key."""

from typing import NamedTuple

from phasegate.contract.outcomes import Code
from phasegate.engine.counters import Counters, Streak

STREAK_CODES = (Code.FAILURE, Code.TIMEOUT)


class Streaks(NamedTuple):
    code: Code | None
    length: int
    by_state: frozenset[tuple[str, Code | None, int]]

    def counters(self) -> Counters:
        return Counters(0, self.code, self.length, {state: Streak(code, n) for state, code, n in self.by_state})


NO_STREAKS = Streaks(None, 0, frozenset())


def streaks_of(counters: Counters) -> Streaks:
    own = frozenset((state, s.code, s.count) for state, s in counters.by_state.items() if s.code in STREAK_CODES)
    return Streaks(counters.code, counters.count, own) if counters.code in STREAK_CODES else Streaks(None, 0, own)
