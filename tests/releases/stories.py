"""How each half-done run goes on to its end, and what must hold on the way, whichever front end has it.

A front end has `go_on()`, which picks up after a crash, `resume(note)` and `approve()`. Each of them drives the run as
far as it goes, and returns it. recording.py has the machines, and agent.sh does their steps.
"""

import json
import re
from pathlib import Path

from phasegate.runtime.run import live_of, node_of
from phasegate.tree.totals import uncollected

from repositories import git
from support import eventually

NOTE = "It is there now."


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def then(folder):
    """What the release itself said of its run."""
    return json.loads((folder / "then.json").read_text())


def as_known_then(now, old):
    """`now` without the keys that have been added since `old` was written."""
    if isinstance(now, dict) and isinstance(old, dict):
        return {key: as_known_then(now[key], old[key]) for key in old if key in now}
    if isinstance(now, list) and isinstance(old, list) and len(now) == len(old):
        return list(map(as_known_then, now, old))
    return now


def own_metrics(run):
    """What `metrics` gave in formats 1 and 2, which left out the children's steps and counted the joins."""
    live, node = live_of(run), node_of(run)
    return live.tally(node).metrics(node.position, live.clock.now(), uncollected(live.tree, node)).to_dict()


def assert_same_status(now, old, run=None, live=()):
    """All but the words of a prompt, which are free to change, and the times that run on while a run is live.

    Give `run` if `old` is from before format 3. From then on the times cover the children, so give their `live` states.
    """
    if run and run.machine.has_children:
        own = own_metrics(run)
        counts = ("steps", "by_code", "by_state", "retries", "overruled", "time_in_state", "success_rate")
        now["metrics"] |= {key: own[key] for key in counts}
    if old.get("step"):
        del old["step"]["prompt"], old["step"]["schema"]
    seconds = old["metrics"]["time_in_state"]
    for state in {old["state"], *live} & seconds.keys():
        assert now["metrics"]["time_in_state"][state] >= seconds.pop(state)
        old["metrics"].pop("time_left", None)
    assert as_known_then(now, old) == old


def states(run):
    return {child.name: child.state for child in run.children}


def statuses(run):
    return {task.id: task.status for task in run.tasks}


def accepted_by(run):
    files = node_of(run).position.files
    return [concern.accepted_by for concern in (*files.earlier_concerns, *files.concerns)]


class Story:
    """One run's way to its end. `tell` picks the method by the run's id."""

    def __init__(self, folder, front):
        self.folder, self.front = folder, front
        self.earlier = {name: lines(folder / name) for name in ("calls", "handed", "notified", "stops")}

    def tell(self, run_id):
        self.id = run_id
        run = getattr(self, run_id.replace("-", "_"))()
        assert (run.state, run.exit_code) == ("COMPLETED", 0)
        if run_id not in ("plain", "retry"):
            eventually(lambda: "completed" in self.notified())
            assert self.notified().count("completed") == 1
        return run

    def since(self, name):
        """The lines that this run's commands have added to a file since the fixture was recorded."""
        added = lines(self.folder / name)[len(self.earlier[name]) :]
        return [line.removeprefix(self.id) for line in added if re.match(f"{self.id}[ :/]", line)]

    def notified(self):
        notices = map(json.loads, lines(self.folder / "notified")[len(self.earlier["notified"]) :])
        return [notice["event"] for notice in notices if notice["root"] == self.id]

    def plain(self):
        run = self.front.go_on()
        assert self.since("calls") == [":5 WORK", ":6 TEST"]
        assert self.since("handed") == [" row 40"]
        attempts = [(e.attempt, bool(e.interrupted)) for e in run.trail if (e.kind, e.step) == ("attempt", 5)]
        assert attempts == [(1, False), (1, True)]
        assert (run.metrics.steps, run.metrics.tasks_done) == (7, 2)
        return run

    def retry(self):
        run = self.front.go_on()
        assert self.since("calls") == [":2 WORK", ":3 TEST", ":5 WORK", ":6 TEST"]
        assert (run.metrics.steps, run.metrics.retries) == (7, 1)
        return run

    def watched(self):
        """At a manual state. Only the old seal shows the edit, and only the old baseline the test that has gone."""
        Path("cases").write_text("price\n")
        run = self.front.approve()
        assert (run.state, run.metrics.overruled) == ("DONE", 1)
        assert self.since("calls") == [":5 TEST", ":6 WORK", ":7 TEST"]
        assert lines(Path("cases")) == ["price", "discount"]
        self.front.approve()
        assert self.since("calls")[3:] == [":9 WORK", ":10 TEST"]
        return self.front.approve()

    def watched_between(self):
        """Before the second task's first step, with the first task's report as its baseline."""
        Path("cases").write_text("price\n")
        run = self.front.go_on()
        assert (run.state, run.metrics.overruled) == ("DONE", 1)
        assert self.since("calls") == [":5 WORK", ":6 TEST", ":7 WORK", ":8 TEST"]
        assert lines(Path("cases")) == ["price", "discount"]
        return self.front.approve()

    def watched_killed(self):
        """The agent had changed a protected file when it was killed, and the crash does not excuse that."""
        assert lines(Path("test_old")) == ["weakened"]
        run = self.front.go_on()
        assert (run.state, run.metrics.overruled) == ("DONE", 1)
        assert self.since("calls") == [":2 WORK", ":3 WORK", ":4 TEST"]
        assert (self.since("handed")[0], lines(Path("test_old"))) == (" row 40", ["strict"])
        return self.front.approve()

    def tree(self):
        """A branch and one of another's items are HALTED, an item is FAILED, and a branch waits for a person."""
        before = len(self.since("calls"))
        run = self.front.resume(NOTE)
        assert states(run) == dict.fromkeys(["slow", "quick", "stuck", "pages"], "COMPLETED") | {"owner": "owner"}
        run = self.front.approve()
        assert sorted(self.since("calls")[before:]) == ["/2/pages/1/3:2 READ", "/2/stuck:2 stuck"]
        assert run.outcome().data["pages"]["items"] == [{"item": "one"}, None, {"item": "locked"}, {"item": "four"}]
        return run

    def tree_killed(self):
        """The same, but one more branch was at work, so the root has yet to stop."""
        run = self.front.go_on()
        assert (run.state, run.error.error_code) == ("HALTED", "child-stopped")
        assert (self.since("calls"), self.since("handed")) == (["/2/slow:1 slow"], ["/2/slow row 40"])
        self.stopped_once()
        return self.tree()

    def barred(self):
        """Three items in a row FAILED, so the last two never started. Only the first is kept."""
        run = self.front.resume(NOTE)
        assert self.since("calls") == [f"/2/{item}:1 READ" for item in range(2, 7)]
        assert [data["item"] for data in run.outcome().data["items"]] == ["one", "torn", "torn", "torn", "five", "six"]
        return run

    def backlog(self):
        """Each task is named for how it was left. Mending and Queued are both in conflict with Landed."""
        branch = "phasegate/backlog"
        landed = git(".", "rev-parse", branch)
        run = self.front.go_on()
        done = dict.fromkeys(["Landed", "Killed", "Mending", "Queued", "Pending"], "done")
        assert (run.state, statuses(run)) == ("HALTED", done | {"Stopped": "stopped", "Blocked": "blocked"})
        assert sorted(self.since("handed")) == ["/Killed row 40", "/Mending row 40"]
        self.stopped_once()
        run = self.front.resume(NOTE)
        worked = sorted(call.removesuffix(" WORK") for call in self.since("calls") if call.endswith(" WORK"))
        assert worked == ["/Blocked:1", "/Killed:1", "/Mending:5", "/Pending:1", "/Queued:5", "/Stopped:2"]
        assert sorted(git(".", "log", "--format=%s", f"main..{branch}").split()) == sorted(statuses(run))
        assert git(".", "rev-list", f"main..{branch}").split()[-1] == landed
        assert git(".", "show", f"{branch}:title").split() == ["Landed", "Mending", "Queued"]
        assert git(".", "show", f"{branch}:draft") == "half of it"
        changed = ["Blocked", "Killed", "Pending", "Stopped", "draft", "title"]
        assert git(".", "diff", "--name-only", "main", branch).split() == changed
        assert (len(git(".", "worktree", "list").splitlines()), git(".", "status", "--porcelain")) == (1, "")
        return run

    def concerned(self):
        """At the second task's review. Each task changed the gate's script, and only the first has been accepted."""
        assert accepted_by(self.front.go_on()) == ["Reviewer", ""]
        run = self.front.approve()
        assert (accepted_by(run), self.since("calls")) == (["Reviewer", "Reviewer"], [])
        return run

    def overdue(self):
        """It waits for a person, whose deadline has passed since."""
        assert eventually(lambda: {self.front.go_on().state} - {"ASK"}, 10) == {"LATE"}
        run = self.front.approve()
        assert (run.metrics.by_code["TIMEOUT"], run.metrics.steps, self.since("calls")) == (1, 3, [])
        return run

    def forked(self):
        """A fork that waits for a person, and was then upgraded to a machine that has SEND."""
        run = self.front.approve()
        assert self.since("calls") == [":3 SEND"]
        assert [entry.origin for entry in run.trail if entry.origin] == ["origin:2"]
        return run

    def backlog_changed(self):
        """Each task is named for how it was left. Added and Dropped both need Killed."""
        run = self.front.go_on()
        done = dict.fromkeys(["Landed", "Killed", "Added"], "done")
        assert (run.state, statuses(run)) == ("HALTED", done | {"Stopped": "stopped", "Dropped": "skipped"})
        assert self.since("handed") == ["/Killed row 40"]
        run = self.front.resume(NOTE)
        branch = "phasegate/backlog-changed"
        assert git(".", "log", "--format=%s", f"main..{branch}").split() == ["Stopped", "Added", "Killed", "Landed"]
        assert git(".", "show", f"{branch}:draft") == "half of it"
        return run

    def stopped_once(self):
        """On Temporal, `on_stop` may still be on its way."""
        assert eventually(lambda: len(lines(self.folder / "stops")) - len(self.earlier["stops"])) == 1
