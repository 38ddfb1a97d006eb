"""The entries of a ledger, against a plain dictionary that is copied at every change."""

import random

from phasegate import ErrorReport, Ledger, Run, load_machine
from phasegate.contract.ledger import Entries, LedgerEntry

from support import error, play, sample, single


def entry(code, severity):
    """With no severity, it is closed."""
    return LedgerEntry(code, (ErrorReport("failed", code, "Broken.", severity=severity),) if severity else ())


def test_every_copy_keeps_its_own_entries_and_knows_what_changed():
    chance, versions = random.Random(1), [(Entries(), {})]
    for _ in range(300):
        before, known = chance.choice(versions[-3:])
        changed = [entry(f"e{chance.randrange(90)}", chance.choice(["P1", "P3", "P3", None])) for _ in range(2)]
        after, expected = before.updated(changed), known | {e.error_code: e for e in changed}
        news = [(n, e) for n, e in enumerate(expected.values(), 1) if e is not known.get(e.error_code)]
        assert sorted(after.changed_since(before)) == news
        versions.append((after, expected))
    for entries, expected in versions:
        assert (list(entries), len(entries)) == (list(expected.values()), len(expected))
        assert entries == Entries(expected.values())
        for severity in ("P1", "P2", "P3"):
            assert entries.has_open(severity) == bool(Ledger(entries).at(severity))


def test_a_report_goes_through_no_errors_but_its_own(store, monkeypatch):
    run = Run.start(load_machine(single()), store=store)
    play(run, sample("PARTIAL", errors=[error(f"old-{n}", "P3") for n in range(50)]))
    listed, list_all = [], Entries._all
    monkeypatch.setattr(Entries, "_all", lambda entries: listed.append(len(entries)) or list_all(entries))
    play(run, sample("PARTIAL", errors=[error("new", "P2")], resolves=["old-7"]))
    assert run.step.state == "WORK"
    assert not any(listed)
    codes = [e.error_code for e in Run.open(store, run.id).step.errors]
    assert codes == ["new", *(f"old-{n}" for n in range(50) if n != 7)]
