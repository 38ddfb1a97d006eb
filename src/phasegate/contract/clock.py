"""Time is passed in, so that a test can run a night in a millisecond."""

import time
from typing import Protocol

from phasegate.contract.exceptions import InvalidArgument


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the epoch."""

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


SYSTEM_CLOCK = SystemClock()


def stopwatch(clock: Clock) -> float:
    """A reading for timing work. The system's stands still while the computer sleeps, and ignores a change of date."""
    return time.monotonic() if clock is SYSTEM_CLOCK else clock.now()


def checked_clock(clock: Clock | None) -> Clock:
    if clock is None:
        return SYSTEM_CLOCK
    if not (hasattr(clock, "now") and hasattr(clock, "sleep")):
        raise InvalidArgument("A clock needs the methods `now()` and `sleep(seconds)`.")
    return clock
