"""phasegate keeps AI-agent workflows honest: the agent reports, and a state machine decides."""

import importlib as _importlib
import typing as _typing

from phasegate import exit_codes
from phasegate.analysis.stock import as_transitions as _as_transitions
from phasegate.contract.clock import Clock
from phasegate.contract.error_report import ErrorReport, Severity
from phasegate.contract.events import Author, Report, Result, Usage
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
from phasegate.contract.faults import Fault, PermanentError, TransientError
from phasegate.contract.history import PastStep
from phasegate.contract.ledger import Ledger, LedgerEntry
from phasegate.contract.outcomes import Code, Data, Failure, Missing, Outcome, Partial, Success, Timeout
from phasegate.contract.progress import Progress
from phasegate.contract.replies import Reply
from phasegate.contract.results import FinishedTask, TypedState
from phasegate.contract.scans import Findings
from phasegate.contract.step import Step
from phasegate.contract.tasks import GivenTask, Status, TaskSpec
from phasegate.contract.trail import Decision, Entry, Kind
from phasegate.definition import load_machine
from phasegate.definition.machine import Limits, Machine, State
from phasegate.engine.metrics import Metrics
from phasegate.execution.host import Check, Handler
from phasegate.replies.reader import read_outcome
from phasegate.runtime.callbacks import Checks, Handlers, Listener
from phasegate.runtime.driver import adrive, drive
from phasegate.runtime.pruning import prune_older as _prune_older
from phasegate.runtime.run import Run, Task
from phasegate.storage.backend import RunSummary
from phasegate.storage.store import Store
from phasegate.views.diagram import diagram
from phasegate.views.drawing.notebook import mime_bundle as _mime_bundle

if _typing.TYPE_CHECKING:
    from phasegate.service.worker import worker
    from phasegate.workflow.keys import CommandKeys, EachKeys, LimitKeys, MachineKeys, RetryKeys, StateKeys
    from phasegate.workflow.states import Parallel, StateDecorator, States, WorkflowState
    from phasegate.workflow.workflow import OpenOptions, StartOptions, Workflow
else:

    def __getattr__(name: str) -> object:
        """The names above are imported on first use, which keeps a cold command quick."""
        if name in __all__:
            for path in ("workflow.keys", "workflow.states", "workflow.workflow", "service.worker"):
                if hasattr(module := _importlib.import_module(f"phasegate.{path}"), name):
                    return getattr(module, name)
        raise AttributeError(f"module 'phasegate' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


# These belong to layers above the classes, so they are added here. Notebooks look for the first.
Machine._repr_mimebundle_ = Run._repr_mimebundle_ = _mime_bundle  # type: ignore[attr-defined]
Machine.as_transitions = _as_transitions  # type: ignore[assignment]
Store.prune = _prune_older  # type: ignore[method-assign]

__all__ = [
    "Author",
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
    "Fault",
    "Findings",
    "FinishedTask",
    "GivenTask",
    "Handler",
    "Handlers",
    "InvalidArgument",
    "InvalidOutcome",
    "Kind",
    "Ledger",
    "LedgerEntry",
    "LimitKeys",
    "Limits",
    "Listener",
    "Machine",
    "MachineError",
    "MachineKeys",
    "Metrics",
    "Missing",
    "OpenOptions",
    "Outcome",
    "Parallel",
    "Partial",
    "PastStep",
    "PermanentError",
    "PersonRequired",
    "PhasegateError",
    "Progress",
    "Reply",
    "Report",
    "Result",
    "RetryKeys",
    "Run",
    "RunBusy",
    "RunExists",
    "RunNotFound",
    "RunStopped",
    "RunSummary",
    "Severity",
    "StaleStep",
    "StartOptions",
    "State",
    "StateDecorator",
    "StateKeys",
    "States",
    "Status",
    "Step",
    "Store",
    "StoreError",
    "Success",
    "Task",
    "TaskSpec",
    "Timeout",
    "TransientError",
    "TypedState",
    "Usage",
    "Workflow",
    "WorkflowState",
    "adrive",
    "diagram",
    "drive",
    "exit_codes",
    "load_machine",
    "read_outcome",
    "worker",
]
