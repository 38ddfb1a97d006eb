"""phasegate keeps AI-agent workflows honest: the agent reports, and a state machine decides."""

from phasegate import exit_codes
from phasegate.contract.clock import Clock
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.exceptions import (
    ChecksRequired,
    InvalidArgument,
    InvalidOutcome,
    MachineError,
    PersonRequired,
    PhasegateError,
    RunBusy,
    RunExists,
    RunNotFound,
    RunStopped,
    StaleStep,
    StoreError,
)
from phasegate.contract.faults import PermanentError, TransientError
from phasegate.contract.ledger import Ledger
from phasegate.contract.outcomes import Code, Failure, Missing, Outcome, Partial, Success, Timeout
from phasegate.contract.replies import Reply
from phasegate.contract.step import Step
from phasegate.contract.trail import Decision, Entry
from phasegate.definition import load_machine
from phasegate.definition.machine import Machine
from phasegate.engine.metrics import Metrics
from phasegate.execution.host import Handler
from phasegate.replies.reader import read_outcome
from phasegate.runtime.driver import adrive, drive
from phasegate.runtime.run import Run
from phasegate.storage.store import Store
from phasegate.views.diagram import diagram
from phasegate.views.drawing.notebook import mime_bundle as _mime_bundle

# A definition knows nothing of pictures, so the hook that notebooks look for is added here.
Machine._repr_mimebundle_ = _mime_bundle  # type: ignore[attr-defined]

__all__ = [
    "ChecksRequired",
    "Clock",
    "Code",
    "Decision",
    "Entry",
    "ErrorReport",
    "Failure",
    "Handler",
    "InvalidArgument",
    "InvalidOutcome",
    "Ledger",
    "Machine",
    "MachineError",
    "Metrics",
    "Missing",
    "Outcome",
    "Partial",
    "PermanentError",
    "PersonRequired",
    "PhasegateError",
    "Reply",
    "Run",
    "RunBusy",
    "RunExists",
    "RunNotFound",
    "RunStopped",
    "StaleStep",
    "Step",
    "Store",
    "StoreError",
    "Success",
    "Timeout",
    "TransientError",
    "adrive",
    "diagram",
    "drive",
    "exit_codes",
    "load_machine",
    "read_outcome",
]
