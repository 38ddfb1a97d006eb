"""A clock that never sleeps."""


class FakeClock:
    """A clock whose `sleep` advances the time at once. `waits` has the length of each sleep."""

    def __init__(self, start: float = 1_800_000_000.0) -> None:
        self._now = start
        self.waits: list[float] = []

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float) -> None:
        self.waits.append(seconds)
        self.advance(seconds)

    def advance(self, seconds: float) -> None:
        """Let time pass without recording a wait."""
        self._now += seconds
