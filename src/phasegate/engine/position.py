"""Where a run stands: all that the next decision and the next step depend on."""

from collections.abc import Mapping

from attrs import Factory, define, frozen

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Usage
from phasegate.contract.faults import Fault
from phasegate.contract.ledger import Ledger
from phasegate.engine.counters import Counters
from phasegate.engine.files import NO_FILES, Files
from phasegate.engine.handoff import Handoff


@frozen
class Plan:
    """Progress through the tasks, which are known here by their numbers alone."""

    total: int = 0
    """0 until the tasks are known."""
    started: int = 0
    finished: int = 0
    skipped: tuple[int, ...] = ()
    stopped_in_a_row: int = 0
    """How many of a backlog's tasks have stopped in a row. They count as started only once they end."""

    @property
    def current(self) -> int | None:
        return self.started if self.started > self.finished else None

    @property
    def done(self) -> int:
        """How many tasks have finished, and were not skipped."""
        return self.finished - len(self.skipped)

    @property
    def has_next(self) -> bool:
        """Whether a controller pass would start a task. With no tasks known, the goal becomes one."""
        return self.started < (self.total or 1)

    @property
    def is_over(self) -> bool:
        return self.finished == self.total > 0

    @property
    def all_skipped(self) -> bool:
        return len(self.skipped) == self.total > 0

    def status(self, number: int) -> str:
        if number in self.skipped:
            return "skipped"
        return "done" if number <= self.finished else "active" if number <= self.started else "pending"


@frozen
class Attempts:
    """The attempts at the current step."""

    errors: tuple[str, ...] = ()
    """The message of each fault so far."""
    starts: int = 0
    """How often a driver has started the current attempt."""
    wait: float = 0
    """The seconds between the last fault and its retry, which is due at the time `not_before`."""
    not_before: float = 0
    rejected: Fault | None = None
    """The latest report that was rejected, if the next attempt is only to ask for it again."""
    held: tuple[ErrorReport, ...] = ()
    """The errors of rejected reports, until an accepted outcome or a stop takes them to the ledger."""
    before_fallback: int = 0
    """How many attempts the agent had made when the fallback took over. 0 if it has not."""

    @property
    def retries(self) -> int:
        """How many of its own retries the command that makes the current attempt has used."""
        return len(self.errors) - self.before_fallback


NO_ATTEMPTS = Attempts()


@frozen
class Stop:
    """Why a run has stopped, and the state in which a resume would go on."""

    error: ErrorReport
    exit_code: int
    resumes_in: str


@frozen
class Visit:
    """Bookkeeping for one step in a state whose work is done by child runs."""

    state: str
    step: int
    since: int
    """The first step whose COMPLETED children still count. It is earlier than `step` if that one stopped the run."""
    collected: Usage = Factory(Usage)
    """How much of what the children have used is on the run's own trail already."""
    given_up: bool = False
    """Whether the run has stopped waiting for these children for good."""


_NO_COUNTS, _NO_HANDOFF, NO_ERRORS = Counters(), Handoff(), Ledger()


@define(slots=False)
class Position:
    """Where a run stands. Only `decide` sets its fields, on a copy of its own: to everyone else it is a value."""

    run_id: str
    state: str
    seq: int = 0
    """The number of the trail's last entry."""
    step: int = 1
    counters: Counters = _NO_COUNTS
    plan: Plan = Plan()
    handoff: Handoff = _NO_HANDOFF
    attempts: Attempts = NO_ATTEMPTS
    ledger: Ledger = NO_ERRORS
    visited: Mapping[str, int] = Factory(dict)
    """For each state that has reported, how many tasks had started when it last did."""
    spent: float = 0
    """The cost reported since the start or the last resume."""
    task_spent: float = 0
    """The current task's part of `spent`. This, `tokens` and `worked` are counted only if the machine limits them."""
    tokens: int = 0
    worked: float = 0
    """The seconds that count against `limits.time`."""
    unpriced: bool = False
    """Whether the run has warned of an attempt with no cost."""
    stop: Stop | None = None
    """Set in every stop but COMPLETED."""
    cwd: str | None = None
    """The working directory, if a resume has changed it."""
    store: str | None = None
    """Where the store was when a resume changed `cwd`."""
    visit: Visit | None = None
    """Bookkeeping for the last state that ran children."""
    branch: str | None = None
    """The git branch that a backlog's tasks land on. A simulation has none, and takes the tasks in turn."""
    files: Files = NO_FILES
    rules: int = 1
    """The version of the rules that made the latest decision."""

    def copy(self) -> "Position":
        """Each decision starts from a copy, and the `copy` module goes the long way round, through pickling."""
        return Position(*vars(self).values())

    def visit_to(self, state: str) -> Visit:
        visit = self.visit
        return (
            visit if visit and (visit.state, visit.step) == (state, self.step) else Visit(state, self.step, self.step)
        )

    @property
    def working_state(self) -> str:
        """The state that the run is in or, if it has stopped, would go on in."""
        return self.stop.resumes_in if self.stop else self.state

    @property
    def attempt(self) -> int:
        return len(self.attempts.errors) + 1
