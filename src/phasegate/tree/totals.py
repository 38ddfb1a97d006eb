"""What a run's descendants have used and found, which its own trail gets only at the join."""

from phasegate.contract.clock import Now
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Collect, Usage, added, less
from phasegate.contract.ledger import Ledger
from phasegate.engine import budgets
from phasegate.engine.decide import decide
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


def uncollected(tree: Tree, run: Node) -> Usage | None:
    """What the run's descendants have used, and its trail does not have yet."""
    if (children := tree.present.get(run.id)) is None:
        return None
    going = children.unfinished
    used = added(children.used, *(child.tally.usage for child in going), *(uncollected(tree, child) for child in going))
    return less(used, run.position.visit_to(run.position.working_state).collected)


def collection(tree: Tree, run: Node, now: Now) -> Collect:
    """The event that would put all of that on the run's own trail."""
    return Collect(uncollected(tree, run), seconds=run.seconds_at_work(now.stopwatch))


def may_spend(tree: Tree, run: Node, now: Now, *, nothing: bool = False) -> bool:
    """Whether the run would go on if all that its children have used were counted now. Its own rules say.

    With `nothing`, the question is only whether the steps below it that cost nothing may go on.
    """
    if run.position.stop or not budgets.rules_for(run.machine.limits):
        return not run.position.stop
    after = decide(run.machine, run.position, collection(tree, run, now), now.time, tree.rules)[0]
    return after.stop is None or (nothing and budgets.allows_free_steps(run.machine, after))


def may_attempt(tree: Tree, run: Node, now: Now) -> bool:
    """Whether no ancestor has stopped, or reached a budget that holds back the run's step."""
    is_free = run.parent is not None and budgets.is_free(run.machine, run.state)
    return all(may_spend(tree, above, now, nothing=is_free) for above in tree.ancestors(run))


def errors_of(tree: Tree, child: Node) -> tuple[ErrorReport, ...]:
    """The open errors of a child and of its descendants, each with the origin that its parent is to know it by."""
    own = (entry.as_report() for entry in child.position.ledger.open)
    return tree.present[child.parent or ""].passed_up(child, [*own, *unjoined_errors(tree, child)])


def unjoined_errors(tree: Tree, run: Node) -> tuple[ErrorReport, ...]:
    """The open errors of the run's descendants that its ledger does not have yet."""
    children, at = tree.present.get(run.id), run.position
    if children is None or at.visit_to(at.working_state).given_up:
        return ()
    reports = [report for child in children.in_order(children.unjoined) for report in errors_of(tree, child)]
    return tuple(entry.as_report() for entry in Ledger().after(reports, origin=at.working_state))


def whole_ledger(tree: Tree, run: Node) -> Ledger:
    """The run's ledger as it would be if its children were joined now."""
    errors = unjoined_errors(tree, run)
    return run.position.ledger.after(errors) if errors else run.position.ledger
