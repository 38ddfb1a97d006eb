"""What the files hold against a claimed SUCCESS, as the FAILURE that takes its place."""

from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve

from phasegate.contract.outcomes import Failure, Success
from phasegate.contract.scans import IF_NOTHING_TO_DO, NO_CHANGE, PATH_VIOLATION, STALE_GATE, WAY_OUT, Scan
from phasegate.definition.seals import stale_targets
from phasegate.engine.files import Seal
from phasegate.engine.model import Model
from phasegate.engine.position import Position
from phasegate.text.phrases import clip, one_line


def broken_seal(position: Position) -> Seal | None:
    """Another state's seal, if the files are no longer those that it passed."""
    seal = position.files.seal
    return seal if seal and seal.state != position.state and seal.broken_by else None


def to_claim(model: Model, claim: Success, scan: Scan | None, checked: Failure | None) -> Failure | None:
    """All that stands against a claim, with `checked`, the FAILURE of its checks. The model notes which kind."""
    found: list[Failure] = [*(_to_the_work(model, claim, scan) if scan else ()), *([checked] if checked else ())]
    seal = model.position.files.seal
    if scan and seal and seal.broken_by:
        model.stale = not found and seal.state in stale_targets(model.machine, model.state)
        found.append(stale(seal, model.state, claim))
    model.check_failed = bool(found) and not model.stale
    if not found:
        return None
    return evolve(
        found[0],
        reason=" ".join(failure.reason for failure in found),
        blocking_issues=[issue for failure in found for issue in failure.blocking_issues],
        remediation=" ".join(failure.remediation for failure in found),
    )


def _to_the_work(model: Model, claim: Success, scan: Scan) -> Iterator[Failure]:
    files = model.position.files
    if violations := scan.findings.violations:
        yield _violation(violations, claim)
    elif files.entered.get(model.state) == scan.tree and not files.waived:
        reason = f"{NO_CHANGE}: SUCCESS was claimed, but the files are as they were before {model.state}."
        issue = "No file has changed. Files that git ignores do not count."
        yield Failure(reason, _attempted(claim), [issue], f"Make the change. {IF_NOTHING_TO_DO}")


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
