"""Run `setup` again in a clone whose dependencies may be out of date, so that no gate fails for want of an install.

That is after a merge, and before a gate if the work has changed a manifest, a lock file or a file that `setup` names.
The scan's memory has the base and the tree that it last ran on.
"""

import re
from pathlib import PurePosixPath

from attrs import evolve

from phasegate.backlog.clone import clone_of
from phasegate.backlog.verifying import Verifier
from phasegate.contract.events import Author, Result, Scanned
from phasegate.contract.exit_codes import EXIT_RESOURCE_REPO_ERROR
from phasegate.contract.faults import Fault, shortened
from phasegate.contract.outcomes import Failure
from phasegate.contract.scans import Findings, Scan
from phasegate.definition.machine import Command, shown
from phasegate.execution.attempt import Attempt
from phasegate.execution.workspace import Ended
from phasegate.judges.watcher import Watcher, trees_of

_MEMORY = "setup"
_MANIFESTS = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json"),
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pylock*.toml", "uv.toml", "environment.y*ml"),
    *("*requirements*.txt", "*requirements*.in", "requirements/*", "constraints*.txt"),
    *("package.json", "npm-shrinkwrap.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc*", "deno.json*"),
    *("go.mod", "go.sum", "go.work", "Cargo.toml", "Gemfile", "*.gemspec", "composer.json", "mix.exs"),
    *("pom.xml", "*.gradle", "*.gradle.kts", "*.csproj", "Package.swift", "pubspec.yaml"),
)


def after_a_merge(attempt: Attempt) -> Scanned | Result | None:
    """Run it while the clone holds its new base alone, so that what it leaves is no part of the work."""
    context = attempt.context
    backlog, files = context.machine.backlog, context.position.files
    checkout, last = files.checkout, files.memory.get(_MEMORY)
    if not (backlog and backlog.setup and checkout.work and (checkout.has_resolved or last)):
        return None
    if last == f"{checkout.base} {checkout.start}":
        return None
    verifier, clone = Verifier(attempt, backlog), clone_of(context)
    if failed := verifier.set_up_in_place(clone):
        with verifier.scratch(clone) as bare:
            on_base = verifier.set_up(bare, checkout.base)
        return _outage(on_base, checkout.base) if on_base else _not_repeatable(failed)
    start = trees_of(context).take()
    memory = {_MEMORY: f"{checkout.base} {start}"}
    return Scanned(Scan(start, findings=Findings(afresh=True, checkout=evolve(checkout, start=start), memory=memory)))


def before_a_gate(attempt: Attempt, watcher: Watcher, scanned: Scanned | None) -> Scanned | Result | None:
    """Go on with the watcher's scan, which so far came to `scanned`. The tracked files that change join the work."""
    context, checkout, state = attempt.context, watcher.files.checkout, watcher.state
    backlog, is_gate = context.machine.backlog, state.read_only or state.name in context.machine.gates
    if not (backlog and backlog.setup and is_gate) or (scanned and scanned.scan.findings.afresh):
        return scanned
    base, _, tree = watcher.memory.get(_MEMORY, "").partition(" ")
    changes = watcher.since(tree if base == checkout.base else checkout.start)
    if not any(_bears_on(backlog.setup, change.path) for change in changes):
        return scanned
    verifier, clone = Verifier(attempt, backlog), clone_of(context)
    watcher.take()
    if failed := verifier.set_up_in_place(clone):
        with verifier.scratch(clone) as bare:
            if on_base := verifier.set_up(bare, checkout.base):
                return _outage(on_base, checkout.base)
            return _not_repeatable(failed) if verifier.set_up_in_place(bare) else _broken_by_the_work(failed)
    watcher.accept(watcher.leave_out_untracked(watcher.take()))
    watcher.memory[_MEMORY] = f"{checkout.base} {watcher.tree}"
    return Scanned(watcher.scan(), scanned.warning if scanned else None)


def _bears_on(setup: Command, path: str) -> bool:
    named = (PurePosixPath(word).name for word in re.split(r"""[\s'"=;&|()<>]+""", shown(setup)))
    return PurePosixPath(path).name in named or any(map(PurePosixPath(path).match, _MANIFESTS))


def _outage(failed: Ended, base: str) -> Result:
    message = f"The backlog's `setup` fails on {base[:10]} with none of this task's work: {failed.account()}"
    return Result(shortened(Fault(message, EXIT_RESOURCE_REPO_ERROR)))


def _not_repeatable(failed: Ended) -> Result:
    message = (
        "The backlog's `setup` must be safe to repeat. It passes in a new clone, and fails where it has run before"
    )
    return Result(shortened(Fault(f"{message}: {failed.account()}", EXIT_RESOURCE_REPO_ERROR)))


def _broken_by_the_work(failed: Ended) -> Result:
    failure = Failure(
        f"The backlog's `setup` fails with this work, and not without it. {failed.headline()}",
        [f"Ran `{failed.command}`"],
        [failed.output or "It printed nothing."],
        "Put right the manifests, the lock files and the files that the command names.",
    )
    return Result(failure, author=Author.ENGINE)
