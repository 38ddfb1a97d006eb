"""The judges. A new rule is a file in this package, a row here, and its key in `definition/`."""

from functools import cache, lru_cache

from phasegate.definition.machine import Machine
from phasegate.execution.context import Context
from phasegate.execution.host import Host
from phasegate.judges.checks import Checks
from phasegate.judges.data_class import DataClass
from phasegate.judges.deliverables import Deliverables
from phasegate.judges.judge import Judge
from phasegate.judges.verify import Verify
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


@cache
def judges(*, watches: bool) -> tuple[Judge, ...]:
    """In the order in which they examine. Only a machine that watches the files loads the judges that need git."""
    of_the_claim = (Deliverables(), Verify(), Checks(), DataClass())
    if not watches:
        return of_the_claim
    from phasegate.judges import (
        approvals,
        change_to_review,
        descent,
        gate_changed,
        keep_ignored,
        keep_tests,
        large_file,
        must_change,
        nested,
        no_secrets,
        protect,
        read_only,
        red_base,
        reviews,
        undoes_task,
        would_land,
    )

    return (
        change_to_review.ChangeToReview(),  # First, so that the change comes after the rules.
        reviews.Reviews(),
        keep_ignored.KeepIgnored(),  # Before a check can write files that are not the agent's.
        keep_tests.KeepTests(),  # Before a `verify` command can write over the test report.
        gate_changed.GateChanged(),  # These three before a check, whose writes are not the work.
        undoes_task.UndoesTask(),
        large_file.LargeFile(),
        *of_the_claim,
        protect.Protect(),  # After the checks, which may themselves change a protected file.
        would_land.WouldLand(),
        no_secrets.NoSecrets(),
        must_change.MustChange(),
        read_only.ReadOnly(),
        approvals.Approvals(),
        descent.Descent(),
        nested.Nested(),
        red_base.RedBase(),
    )


def has_judges(host: Host, tree: Tree, run: Node) -> bool:
    """False only if no judge could have anything to say, so that a plain step skips them all."""
    has_checks = bool(host.checks or tree.root.assignment.checked)
    asks = tree.root.machine.watches and any(state.kind == "manual" for state in run.machine.paths().values())
    is_watched = run.machine.watches or asks
    return is_watched or _may_object(run.machine, run.position.state, has_checks)


@lru_cache(maxsize=1024)
def _may_object(machine: Machine, state: str, has_checks: bool) -> bool:
    return any(judge.may_object(machine.states[state], has_checks) for judge in judges(watches=False))


def briefing(host: Host, tree: Tree, run: Node) -> tuple[str, ...]:
    """The prompt's rules for the files, the last judge's first. A repeated paragraph keeps only its last place."""
    if not tree.root.machine.watches:
        return ()
    context = Context.of(host, tree, run.id)
    backwards = (paragraph for judge in judges(watches=True) for paragraph in [*judge.briefing(context)][::-1])
    return tuple(dict.fromkeys(backwards))[::-1]
