"""Concerns between runs. A branch of a reviewing state is shown its parent's, and a child may leave it its own."""

from attrs import evolve

from phasegate.contract.concerns import OF_THE_FILES, Concern
from phasegate.contract.scans import Scan
from phasegate.definition.reviewers import is_reviewed_after, is_reviewer, is_strict
from phasegate.engine.concerns import still_open
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


def marked_for_parent(tree: Tree, run: Node, scan: Scan) -> Scan:
    """The scan, with `goes_up` on each concern that need not halt this run. The trail keeps that for a replay."""
    if not (scan.findings.concerns and run.parent) or run.machine.is_task:
        return scan
    strict, findings = is_strict(tree.root.machine), scan.findings
    above = tree.ancestors(run)
    has_reviewer = any(is_reviewed_after(each.machine, each.position.working_state, strict=strict) for each in above)
    concerns = tuple(evolve(c, goes_up=has_reviewer or c.name in OF_THE_FILES) for c in findings.concerns)
    return evolve(scan, findings=evolve(findings, concerns=concerns))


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
