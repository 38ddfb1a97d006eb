"""What the commands need of the place where runs are kept. The store and Temporal each provide it.

A command or a flag that only the store has needs nothing here: see `command` and `store_only` in `session.py`.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from phasegate.cli.session import Session
from phasegate.cli.store_backend import StoreBackend
from phasegate.contract.trail import Decision
from phasegate.definition.machine import Machine
from phasegate.runtime.acts import Answer
from phasegate.runtime.run import Run
from phasegate.tree.acts import Act

if TYPE_CHECKING:
    from phasegate.runtime.replay import Replay


class Backend(Protocol):
    def open(self, name: str) -> Handle:
        """The run that a RUN argument stands for."""

    def existing(self, id: str) -> Handle | None:
        """The run with exactly this id, to be driven on."""

    def replay(self, name: str, machine: Machine | None) -> tuple[str, Replay]:
        """The run's id, and what replaying it finds. It may be too damaged to open."""

    def require_doers(self, machine: Machine) -> None:
        """Refuse a machine with a state that nothing here would do."""

    def start(self, machine: Machine, source: str, **arguments: Any) -> Handle:
        """A new run, from the arguments of `Run.start`. `source` is the MACHINE argument."""


class Handle(Protocol):
    """One run of a back end."""

    run: Run
    """The run as it was last seen, to be read only. Its trail may hold just the latest entries."""

    def with_trail(self) -> Run:
        """The run with its whole trail."""

    def with_driver(self) -> Run:
        """The run with a true account of whether anything drives it."""

    def shown(self, *, verbose: bool = False, live: bool = True, shared: bool = False) -> AbstractContextManager[None]:
        """Show the run's progress. An answer, a resume and `advance` come inside this.

        This process becomes the run's only driver. With `shared`, it leaves that to one that waits for a person.
        """

    def act(self, act: Act | Answer) -> Decision | None:
        """Carry out what `parse_act` made of this run. Only an answer comes back as a decision."""

    def advance(self, *, only_commands: bool = False, wait: bool = False) -> None:
        """Go on until the run stops or needs someone.

        `only_commands` ends it at the first state that is no `run` state. `wait` goes on after each act of a person.
        """


def backend_of(session: Session) -> Backend:
    if session.temporal:
        from phasegate.cli.temporal_backend import TemporalBackend

        return TemporalBackend(session, session.temporal)
    return StoreBackend(session)
