"""Time is passed in, so that a test can run a night in a millisecond."""

import time
from typing import NamedTuple, Protocol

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


class Now(NamedTuple):
    time: float
    """Seconds since the epoch."""
    stopwatch: float
    """For timing work. The system's stands still while the computer sleeps, and ignores a change of date."""


def read(clock: Clock) -> Now:
    if clock is SYSTEM_CLOCK:
        return Now(time.time(), time.monotonic())
    return Now(now := float(clock.now()), now)


def checked_clock(clock: Clock | None) -> Clock:
    if clock is None:
        return SYSTEM_CLOCK
    if not (hasattr(clock, "now") and hasattr(clock, "sleep")):
        raise InvalidArgument("A clock needs the methods `now()` and `sleep(seconds)`.")
    return clock
