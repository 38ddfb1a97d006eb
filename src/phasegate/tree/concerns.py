"""The concerns that a step is asked to review. A branch of a reviewing state is shown its parent's."""

from phasegate.contract.concerns import Concern
from phasegate.definition.reviewers import is_reviewer, is_strict
from phasegate.engine.concerns import still_open
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


def to_review(tree: Tree, run: Node) -> tuple[Concern, ...]:
    holders = [above for above in tree.lineage(run) if above.position.files.concerns]
    if not holders or run.state not in run.machine.states:
        return ()
    kind, strict = run.machine.states[run.state].kind, is_strict(tree.root.machine)
    if kind != "manual" and (kind != "agent" or strict):
        return ()
    return tuple(
        concern
        for above in holders
        if (state := above.machine.states.get(above.state)) and is_reviewer(above.machine, state, strict=strict)
        for concern in still_open(above.position.files)
    )
