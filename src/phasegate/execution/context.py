"""All that a job knows of its run: the tree as it stood, and what its host adds. Nothing here can change the run."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from phasegate.contract.assignment import Assignment
from phasegate.definition.machine import Machine
from phasegate.engine.position import Position
from phasegate.execution.host import Check, Host, Place
from phasegate.execution.masking import Secrets
from phasegate.storage.folder import RunFolder
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


@frozen(slots=False)
class Context:
    host: Host
    tree: Tree
    run: Node
    secrets: Secrets
    clone: Place | None
    """The checkout that the run works in, if it is part of a backlog."""
    workspace_suffix: str = ""
    """Marks the workspaces of work that any process may do, so that the next to do it can clear up after a dead one."""

    @classmethod
    def of(cls, host: Host, tree: Tree, run_id: str) -> Context:
        run = tree[run_id]
        return cls(host, tree, run, host.secrets(), host.clone(tree, run))

    @property
    def machine(self) -> Machine:
        return self.run.machine

    @property
    def position(self) -> Position:
        return self.run.position

    @property
    def assignment(self) -> Assignment:
        return self.tree.placed(self.run)

    @property
    def folder(self) -> RunFolder | None:
        return self.host.folder(self.run.id)

    @property
    def root_folder(self) -> RunFolder | None:
        return self.host.folder(self.tree.root_id)

    @property
    def checks(self) -> Sequence[Check] | None:
        """The state's Python checks. None if the run was started with some, and was opened without them."""
        run, path = self.run, self.run.path_of(self.run.state)
        if run.parent and path == self.tree[run.parent].path_of(run.link.state):
            return ()  # An item has its parent state's path, whose checks judge the join.
        given = self.host.checks.get(path, ())
        return given if given or path not in self.tree.root.assignment.checked else None

    @property
    def cwd(self) -> Path:
        """The run's working directory. A state's own `cwd` starts from it."""
        return self.clone.cwd if self.clone else Path(self.assignment.cwd)

    @property
    def store_folder(self) -> Path:
        """The folder that holds the run's store and files. A run in memory has one only if it needs to keep files."""
        return self.root_folder.store.parent if self.root_folder else self.cwd / ".phasegate"

    @property
    def trees_folder(self) -> Path:
        """Where a root and its children keep their trees. A run in memory needs one too, to be restored elsewhere."""
        if self.root_folder:
            return self.root_folder.logs / "trees"
        return self.store_folder / "trees" / hashlib.sha256(self.tree.root_id.encode()).hexdigest()[:16]

    @property
    def only_looks(self) -> bool:
        """Whether the step is to change no file, and no sibling can be making one meanwhile."""
        *above, own = (run.machine.states.get(run.state) for run in self.tree.lineage(self.run))
        delegations = (state.delegation for state in above if state and state.delegation)
        is_alone = all(how.jobs_under(self.tree.rules) == 1 for how in delegations)
        return is_alone and any(state and state.read_only for state in (*above, own))

    @property
    def unprotected(self) -> bool:
        """Whether a person has lifted the protection of files and tests, for this run or one above it."""
        return any(run.position.files.unprotected for run in self.tree.lineage(self.run))
