"""Write the FAILURE that takes the place of an overruled SUCCESS.

Most judges hand in their objections as text. Trails record `protect`, `must_change` and `read_only` only as a scan's
findings, so their objections are worked out here, where a replay can work them out again.
"""

from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve

from phasegate.contract.events import Result
from phasegate.contract.outcomes import Failure, Success
from phasegate.contract.scans import IF_NOTHING_TO_DO, NO_CHANGE, PATH_VIOLATION, STALE_GATE, WAY_OUT, Scan
from phasegate.definition.seals import stale_targets
from phasegate.engine.files import Seal
from phasegate.engine.model import Model
from phasegate.engine.position import Position
from phasegate.engine.reasons import failed_checks
from phasegate.text.phrases import clip, one_line


def broken_seal(position: Position) -> Seal | None:
    """Another state's seal, if the files are no longer those that it passed."""
    seal = position.files.seal
    return seal if seal and seal.state != position.state and seal.broken_by else None


def to_claim(model: Model, claim: Success, result: Result) -> Failure | None:
    """All that stands against a claim, as one FAILURE. The model notes which kind, and which rules objected."""
    found = dict(_to_the_work(model, claim, result.scan)) if result.scan else {}
    failures = [*found.values(), *([failed_checks(claim, result.objections)] if result.objections else ())]
    objectors, seal = [*found, *result.objectors], model.position.files.seal
    if result.scan and seal and seal.broken_by:
        model.stale = not failures and seal.state in stale_targets(model.machine, model.state)
        failures.append(stale(seal, model.state, claim))
        objectors.append("read_only")
    model.check_failed = bool(failures) and not model.stale
    if not failures:
        return None
    model.first["objectors"] = tuple(dict.fromkeys(objectors))  # In a replay, the result has them all already.
    return evolve(
        failures[0],
        reason=" ".join(failure.reason for failure in failures),
        blocking_issues=[issue for failure in failures for issue in failure.blocking_issues],
        remediation=" ".join(failure.remediation for failure in failures),
    )


def _to_the_work(model: Model, claim: Success, scan: Scan) -> Iterator[tuple[str, Failure]]:
    files = model.position.files
    if violations := scan.findings.violations:
        yield "protect", _violation(violations, claim)
    elif files.entered.get(model.state) == scan.tree and not files.waived and (scan.tree or not scan.findings.concerns):
        # In a simulation every tree is empty, and one that raises a concern stands for a change.
        reason = f"{NO_CHANGE}: SUCCESS was claimed, but the files are as they were before {model.state}."
        issue = "No file has changed. Files that git ignores do not count."
        yield "must_change", Failure(reason, _attempted(claim), [issue], f"Make the change. {IF_NOTHING_TO_DO}")


def _violation(violations: Mapping[str, str], claim: Success) -> Failure:
    return Failure(
        f"{PATH_VIOLATION}: protected files were changed, renamed or removed: {_named(violations)}.",
        _attempted(claim),
        [f"Undo this change to {path}:\n{patch}" for path, patch in violations.items()],
        f"Put each of them back exactly as it was. {WAY_OUT}",
    )


def stale(seal: Seal, state: str, claim: Success | None) -> Failure:
    """The FAILURE for a broken seal. There is no claim if the state's command was not started."""
    since = f"while {state} was at work" if seal.state == state else f"after {seal.state} saw them"
    return Failure(
        f"{STALE_GATE}: {state} only looks, and files changed {since}: {_named(seal.broken_by)}.",
        _attempted(claim),
        [f"{path} changed {since}." for path in seal.broken_by],
        f"{state} must change no file: it reports FAILURE if one needs to change. Have git ignore what tools write.",
    )


def _named(paths: Iterable[str]) -> str:
    return one_line(", ".join(paths), 1_000)


def _attempted(claim: Success | None) -> list[str]:
    return [clip(claim.summary, 1_000) if claim else "Nothing: the command was not started."]
