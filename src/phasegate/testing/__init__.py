"""Test a machine, or its handlers, with no agent."""

from phasegate.analysis.samples import failure, missing, partial, success, timeout
from phasegate.contract.events import Cancel, Withhold
from phasegate.testing.agent import ScriptedAgent
from phasegate.testing.clock import FakeClock
from phasegate.testing.items import (
    Answer,
    Resumption,
    attempt,
    cancel,
    concern,
    overruled,
    rejected,
    resume,
    using,
    withheld,
)
from phasegate.testing.scripts import Script, Scripts, paths
from phasegate.testing.simulation import simulate

__all__ = [
    "Answer",
    "Cancel",
    "FakeClock",
    "Resumption",
    "Script",
    "ScriptedAgent",
    "Scripts",
    "Withhold",
    "attempt",
    "cancel",
    "concern",
    "failure",
    "missing",
    "overruled",
    "partial",
    "paths",
    "rejected",
    "resume",
    "simulate",
    "success",
    "timeout",
    "using",
    "withheld",
]
