"""Test a machine, or its handlers, with no agent."""

from phasegate.analysis.samples import failure, missing, partial, success, timeout
from phasegate.testing.agent import ScriptedAgent
from phasegate.testing.clock import FakeClock
from phasegate.testing.items import attempt, cancel, overruled, rejected, resume, using, withheld
from phasegate.testing.scripts import Script, paths
from phasegate.testing.simulation import simulate

__all__ = [
    "FakeClock",
    "Script",
    "ScriptedAgent",
    "attempt",
    "cancel",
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
