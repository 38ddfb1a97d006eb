"""Where a run has been, for a picture of it."""

from phasegate.analysis.edges import edges_taken
from phasegate.definition.machine import Machine
from phasegate.runtime.run import Run
from phasegate.views.drawing.sketch import Journey


def journey_of(machine: Machine, run: Run) -> Journey:
    return Journey(edges_taken(machine, run.trail), (run.state,))
