"""Play events straight into `decide`, with no driver, repository or store."""

from phasegate import ErrorReport
from phasegate.contract.events import Result
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Outcome
from phasegate.contract.sights import Findings, Sight
from phasegate.engine.decide import decide, start
from phasegate.engine.recorded import event_of
from phasegate.storage.codec import to_data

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


def sight(tree, *changed, **findings):
    return Sight(tree, changed, Findings(**findings))
