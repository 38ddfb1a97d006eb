"""What signals do to the `phasegate` command. The library itself sets no handler."""

import math
import signal
import time
from contextlib import suppress

from phasegate.system.groups import paused

_BURST = 1.0
"""Signals within this many seconds count as one. Closing a terminal sends several."""


def handle_signals() -> None:
    """Being told to end is like Ctrl-C: commands are ended, and the run can be resumed. Ctrl-Z stops them too."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if (now := time.monotonic()) - last > _BURST:
            last = now
            raise KeyboardInterrupt

    ending, stopping = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"), ("SIGTSTP", "SIGTTIN", "SIGTTOU")
    for name in (*ending, *stopping):
        with suppress(AttributeError, ValueError):
            if signal.getsignal(getattr(signal, name)) in (signal.SIG_DFL, signal.default_int_handler):
                signal.signal(getattr(signal, name), interrupt if name in ending else _stop)


def _stop(number: int, _: object) -> None:
    with paused():
        signal.signal(number, signal.SIG_DFL)
        try:
            signal.raise_signal(number)
        finally:
            signal.signal(number, _stop)
