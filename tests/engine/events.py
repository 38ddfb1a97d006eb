"""Play events straight into `decide`, with no driver, repository or store."""

from attrs import evolve

from phasegate import ErrorReport
from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Now
from phasegate.contract.events import Result
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Outcome
from phasegate.contract.scans import Findings, Scan
from phasegate.engine.decide import decide, start
from phasegate.engine.entries import event_of
from phasegate.storage.codec import to_data
from phasegate.tree.node import Node
from phasegate.tree.schedule import next_move, step_job
from phasegate.tree.tree import Tree

from support import error

AT = 1000.0
P1, P2, P3 = (ErrorReport.from_dict(error(f"error-{n}", f"P{n}")) for n in (1, 2, 3))


class Events:
    """A run that is called with its events. The trail must give each of them back well enough to replay it."""

    def __init__(self, machine, *events, tasks=0, branch=None):
        self.machine = machine
        self.at, self.entries = start(machine, "r", tasks, AT, branch)
        self.trail = list(self.entries)
        self(*events)

    def __call__(self, *events):
        for event in events:
            event = Result(event) if isinstance(event, Outcome | Fault) else event
            before = self.at
            self.at, self.entries = decide(self.machine, before, event, AT)
            assert decide(self.machine, before, event_of(self.entries[0]), AT) == (self.at, self.entries)
            self.trail += self.entries
        return self

    @property
    def files(self):
        return self.at.files

    @property
    def moved(self):
        return self.entries[0].rule, self.at.state

    @property
    def written(self):
        """The last event's entries as data, less what every entry has."""
        left_out = ("run_id", "at", "seq", "outcome", "claim", "fault")
        return [{key: value for key, value in to_data(e).items() if key not in left_out} for e in self.entries]

    @property
    def stop(self):
        stop = self.at.stop
        return self.at.state, stop.error.error_code, stop.error.origin, stop.exit_code, stop.resumes_in


def scan(tree, *changed, **findings):
    return Scan(tree, changed, Findings(**findings))


def tree_at(machine, position, handled=()):
    return Tree(position.run_id, handled=handled, dry=True).with_nodes([Node(machine, Assignment(""), position)])


def job_at(machine, position, handled=()):
    """What a driver that has just scanned the files does next about the step."""
    tree = tree_at(machine, position, handled)
    run = evolve(tree.root, scanned_at=position.seq) if machine.watches else tree.root
    return step_job(tree, run, Now(0, 0))


def move_at(machine, position):
    tree = tree_at(machine, position)
    return next_move(tree, tree.root, Now(0, 0), []).event
