"""Find the record of the files that were written in a run's clone and do not land."""

from phasegate.evidence.unlanded import Unlanded
from phasegate.runtime.run import Run, live_of


def unlanded_of(run: Run) -> Unlanded | None:
    context = live_of(run).context(run.id)
    return Unlanded.of(context.trees_folder, context.clone.name) if context.clone else None
