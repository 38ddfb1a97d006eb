"""Find out whose fault it is when a commit fails `setup` or `verify` at LAND: the work's, a flaky test's, or nobody's.

The commit is tried once more, in a fresh clone and with no other gate running. If it passes then, its first failure
was a flake, which is the work's fault only if the work added or changed that test. If it fails again, the bare tip is
tried. A tip that used to pass and no longer does shows that the machine is at fault, as when a registry is down.
"""

import re

from phasegate.backlog.branch import BranchError
from phasegate.backlog.clone import clone_of
from phasegate.backlog.landed_tests import tests_failure
from phasegate.backlog.verifying import Verdict, Verifier, at_start, changed_files, temporary
from phasegate.contract.faults import TransientError
from phasegate.contract.outcomes import Failure
from phasegate.evidence.cases import Case
from phasegate.evidence.git import git
from phasegate.execution.attempt import Attempt
from phasegate.execution.turns import gate_turn
from phasegate.execution.workspace import Ended
from phasegate.text.phrases import one_line

_MOST_NAMED = 20


class Setback(BranchError):
    """A landing cannot be judged now, through no fault of the work. Another attempt may do."""

    exit_code = TransientError.exit_code


class Inquiry:
    """Tries one commit, which was made on `parent`, in the landing's clone."""

    def __init__(self, attempt: Attempt, verifier: Verifier, commit: str, parent: str) -> None:
        self._attempt, self._verifier, self._commit, self._parent = attempt, verifier, commit, parent
        self._clone = clone_of(attempt.context)
        self.flaky: list[str] = []
        """The tests that failed and then passed. A command that wrote no report stands for its tests."""

    def first_try(self) -> Verdict:
        with gate_turn(self._attempt):
            return self._verify(self._commit)

    def failure(self, first: Verdict, *, merged: bool) -> Failure | None:
        """What the work must put right, if anything. By now `parent` is the tip. Raises `Setback`."""
        verdict = first
        if first.failed:
            with gate_turn(self._attempt, alone=True):
                verdict = self._verify(self._commit)
                if verdict.failed:
                    self._require_sound_tip()
                    return self._red(verdict.failed, merged=merged)
            failing = _failing(first, verdict)
            if own := self._touched(failing):
                return _own_flake(first.failed, own)
            names = [case.id for case in failing] or [f"`{first.failed.command}`"]
            self.flaky = [one_line(self._attempt.context.secrets.text(name), 200) for name in names[:_MOST_NAMED]]
        if verdict.rewritten and (paths := sorted({*verdict.rewritten} - self._rewritten_on_tip())):
            return _not_as_tested(paths)
        if broken := self._verifier.broken_since(self._parent, self._commit):
            return _undoes_a_repair([self._attempt.context.secrets.text(line) for line in broken])
        return tests_failure(self._attempt, self._verifier, self._parent, self._commit)

    def _verify(self, commit: str) -> Verdict:
        with temporary(self._clone.of_landing) as clone:
            return self._verifier.verify(clone, commit)

    def _require_sound_tip(self) -> None:
        verdict = self._verify(self._parent)
        if not verdict.failed:
            return
        # Every tip has passed but the first, which a run that an earlier release began has no verdict on.
        before = at_start(self._clone) if self._parent == self._clone.branch.base else Verdict()
        was_as_red = before is None or (before.failed and before.failed.command == verdict.failed.command)
        if verdict.in_setup or not was_as_red:
            raise self._outage(verdict.failed)

    def _rewritten_on_tip(self) -> set[str]:
        with gate_turn(self._attempt), temporary(self._clone.of_landing) as clone:
            if failed := self._verifier.set_up(clone, self._parent):
                raise self._outage(failed)
            return set(changed_files(clone, self._parent))

    def _outage(self, failed: Ended) -> Setback:
        return Setback(
            f"The branch's own tip, {self._parent[:10]}, now fails in a way that it did not before, "
            f"so the work is not at fault: {failed.account()}"
        )

    def _touched(self, cases: list[Case]) -> list[Case]:
        """Those that the commit adds or changes, which is taken from their names being in a function that it does."""
        if not cases:
            return []
        asked = ("diff-tree", "-r", "-p", "-U0", "--function-context", self._parent, self._commit)
        lines = git(*asked, cwd=self._clone.repository.top).decode(errors="replace").splitlines()
        text = "\n".join(line for line in lines if not line.startswith(("@@", "diff ", "index ", "--- ", "+++ ")))
        return [case for case in cases if any(re.search(rf"(?<!\w){re.escape(n)}(?!\w)", text) for n in _names(case))]

    def _red(self, ended: Ended, *, merged: bool) -> Failure:
        where = "this work merged with what other tasks have landed" if merged else "this work"
        return Failure(
            f"{ended.headline()} It ran on a clean checkout of {where}.",
            [f"Ran `{ended.command}` twice"],
            [issue.replace(str(self._clone.of_landing.top), str(self._clone.top)) for issue in ended.issues()],
            "Make it pass with those files, which the next step is given. A file that git ignores is not among them.",
        )


def _failing(first: Verdict, second: Verdict) -> list[Case]:
    """The tests that failed only the first time. One that failed both times is a known failure."""
    known = {case.id for case in second.cases if case.is_red}
    return [case for case in first.cases if case.is_red and case.id not in known]


def _names(case: Case) -> set[str]:
    """How its source may spell it: without the suites around it, pytest's parameters, or Go's subtest."""
    own = case.name.rpartition(" > ")[2]
    return {own, re.sub(r"^(\w+)[\[/(].*", r"\1", own)} - {""}


def _own_flake(ended: Ended, cases: list[Case]) -> Failure:
    return Failure(
        "A test that this work adds or changes is flaky: on the same files it failed, and then passed.",
        [f"Ran `{ended.command}` twice"],
        [f"{case.id}: {case.message}" for case in cases[:_MOST_NAMED]],
        "Make it pass every time, even while other copies of the suite are running.",
    )


def _undoes_a_repair(issues: list[str]) -> Failure:
    return Failure(
        "Merged with what other tasks have landed, this work fails or loses tests that now pass on the branch.",
        ["Ran `verify` on a clean checkout"],
        issues[:_MOST_NAMED],
        "Make them pass with the merged files, which the next step is given.",
    )


def _not_as_tested(paths: list[str]) -> Failure:
    return Failure(
        "The backlog's `setup` changes tracked files in a checkout of this work, so what was tested is not the commit.",
        ["Ran `setup` on a clean checkout"],
        [f"`setup` changes {one_line(path, 300)}." for path in paths[:_MOST_NAMED]],
        "Bring those files up to date, so that `setup` leaves them as they are.",
    )
