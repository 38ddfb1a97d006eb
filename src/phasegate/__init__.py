"""phasegate keeps AI-agent workflows honest: the agent reports, and a state machine decides."""

from phasegate import exit_codes
from phasegate.analysis.stock import as_transitions as _as_transitions
from phasegate.contract.clock import Clock
from phasegate.contract.error_report import ErrorReport, Severity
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
from phasegate.contract.ledger import Ledger, LedgerEntry
from phasegate.contract.outcomes import Code, Data, Failure, Missing, Outcome, Partial, Success, Timeout
from phasegate.contract.replies import Reply
from phasegate.contract.results import FinishedTask, TypedState
from phasegate.contract.step import Step
from phasegate.contract.tasks import GivenTask, TaskSpec
from phasegate.contract.trail import Decision, Entry
from phasegate.definition import load_machine
from phasegate.definition.machine import Machine
from phasegate.engine.metrics import Metrics
from phasegate.execution.host import Check, Handler
from phasegate.replies.reader import read_outcome
from phasegate.runtime.callbacks import Checks, Handlers, Listener
from phasegate.runtime.driver import adrive, drive
from phasegate.runtime.run import Run, Task
from phasegate.storage.store import Store
from phasegate.views.diagram import diagram
from phasegate.views.drawing.notebook import mime_bundle as _mime_bundle
from phasegate.workflow.keys import CommandKeys, EachKeys, LimitKeys, MachineKeys, RetryKeys, StateKeys
from phasegate.workflow.states import Parallel, WorkflowState
from phasegate.workflow.workflow import Workflow

# These belong to layers above the classes, so they are added here. Notebooks look for the first.
Machine._repr_mimebundle_ = Run._repr_mimebundle_ = _mime_bundle  # type: ignore[attr-defined]
Machine.as_transitions = _as_transitions  # type: ignore[assignment]

__all__ = [
    "Check",
    "Checks",
    "ChecksRequired",
    "Clock",
    "Code",
    "CommandKeys",
    "Data",
    "Decision",
    "EachKeys",
    "Entry",
    "ErrorReport",
    "Failure",
    "FinishedTask",
    "GivenTask",
    "Handler",
    "Handlers",
    "InvalidArgument",
    "InvalidOutcome",
    "Ledger",
    "LedgerEntry",
    "LimitKeys",
    "Listener",
    "Machine",
    "MachineError",
    "MachineKeys",
    "Metrics",
    "Missing",
    "Outcome",
    "Parallel",
    "Partial",
    "PermanentError",
    "PersonRequired",
    "PhasegateError",
    "Reply",
    "RetryKeys",
    "Run",
    "RunBusy",
    "RunExists",
    "RunNotFound",
    "RunStopped",
    "Severity",
    "StaleStep",
    "StateKeys",
    "Step",
    "Store",
    "StoreError",
    "Success",
    "Task",
    "TaskSpec",
    "Timeout",
    "TransientError",
    "TypedState",
    "Workflow",
    "WorkflowState",
    "adrive",
    "diagram",
    "drive",
    "exit_codes",
    "load_machine",
    "read_outcome",
]
