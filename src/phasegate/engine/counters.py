"""What the limits count: steps, streaks of one code, and PARTIALs that make no progress."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import Factory, frozen

from phasegate.contract.outcomes import Code, Outcome, Partial, Timeout


@frozen(slots=False)
class Streak:
    """One state's latest outcomes."""

    code: Code | None = None
    count: int = 0
    percent: float | None = None
    """The highest of its PARTIALs in a row, which a TIMEOUT does not break. None if it has no such PARTIAL."""
    remaining: int = 0
    """The fewest remaining items of those PARTIALs."""
    stalls: int = 0

    def after(self, outcome: Outcome) -> Streak:
        code = outcome.code
        count = self.count + 1 if code is self.code else 1
        if isinstance(outcome, Timeout):
            return Streak(code, count, self.percent, self.remaining, self.stalls)
        if not isinstance(outcome, Partial):
            return Streak(code, count)
        percent, remaining = outcome.percent, len(outcome.remaining)
        if self.percent is None:
            return Streak(code, count, percent, remaining)
        stalls = 0 if percent > self.percent or remaining < self.remaining else self.stalls + 1
        return Streak(code, count, max(percent, self.percent), min(remaining, self.remaining), stalls)


_NO_STREAK = Streak()


@frozen(slots=False)
class Counters:
    steps: int = 0
    code: Code | None = None
    count: int = 0
    """How many of the run's latest outcomes in a row had `code`."""
    by_state: Mapping[str, Streak] = Factory(dict)

    def after(self, state: str, outcome: Outcome) -> Counters:
        count = self.count + 1 if outcome.code is self.code else 1
        own = self.by_state.get(state, _NO_STREAK).after(outcome)
        return Counters(self.steps + 1, outcome.code, count, {**self.by_state, state: own})

    def streak(self, state: str, code: Code) -> int:
        """The longer of the state's own streak of the code and the run's."""
        own = self.by_state.get(state, _NO_STREAK)
        return max(own.count if own.code is code else 0, self.count if self.code is code else 0)

    def stalls(self, state: str) -> int:
        return self.by_state.get(state, _NO_STREAK).stalls
