"""All that an attempt knows of its run. Nothing in `execution` can change the run."""

from __future__ import annotations

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Clock
from phasegate.contract.outcomes import Success
from phasegate.contract.replies import Reply
from phasegate.contract.step import Step
from phasegate.definition.machine import Machine
from phasegate.engine.position import Position
from phasegate.execution.masking import Secrets
from phasegate.storage.folder import RunFolder

if TYPE_CHECKING:
    from phasegate.execution.site import Site

Handler = Callable[[Step], Reply | Awaitable[Reply]]
Check = Callable[[Step, Success], str | Awaitable[str | None] | None]
Echo = Callable[[bytes], None]
"""Gets a command's output as it arrives, with secrets masked."""


@frozen(kw_only=True, slots=False)
class Context:
    machine: Machine
    assignment: Assignment
    position: Position
    secrets: Secrets
    clock: Clock
    folder: RunFolder | None
    """Where the run's logs and other files go. A run in memory has no such place."""
    root_id: str
    """The id of the root of the run's tree."""
    root_folder: RunFolder | None = None
    ancestors: Sequence[tuple[Machine, Position]] = ()
    """The machine and the position of each run above it, from the root down."""
    checks: Sequence[Check] | None = ()
    """The state's Python checks. None if the run was started with some, and was opened without them."""
    driven: bool = False
    """Whether a driver makes the attempt, so that the next one must clear up after it if it dies."""
    readying: bool = False
    """Whether it is making a backlog's worktree ready. Then whoever does so next must clear up, driver or not."""
    dry: bool = False
    """Whether to start no command, as in a simulation."""
    echo: Echo | None = None
    site: Site | None = None
    """The worktree that the run works in, if it is part of a backlog."""

    @property
    def cwd(self) -> Path:
        """The run's working directory. A state's own `cwd` starts from it."""
        if self.site and not self.position.stop:
            return self.site.cwd
        return Path(self.position.cwd or self.assignment.cwd)

    @property
    def trees_folder(self) -> Path:
        """Where a root and its children keep their trees. A run in memory needs one too, to be restored elsewhere."""
        if self.root_folder:
            return self.root_folder.logs / "trees"
        return self.cwd / ".phasegate" / "trees" / hashlib.sha256(self.root_id.encode()).hexdigest()[:16]

    @property
    def only_looks(self) -> bool:
        """Whether the step is to change no file, and no sibling can be making one meanwhile."""
        above = [machine.states[at.state] for machine, at in self.ancestors if at.state in machine.states]
        is_alone = all(state.delegation.jobs == 1 for state in above if state.delegation)
        return is_alone and any(state.read_only for state in (*above, self.machine.states[self.position.state]))

    @property
    def unprotected(self) -> bool:
        """Whether a person has lifted the protection of files and tests, for this run or one above it."""
        return self.position.files.unprotected or any(at.files.unprotected for _, at in self.ancestors)
