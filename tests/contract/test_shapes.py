"""How the records are made, compared, hashed and shown, and the exit code of each exception."""

import datetime
import inspect

import pytest
from attrs import evolve

from phasegate import Run, load_machine
from phasegate.contract import data_schema, error_report, exceptions, faults, ledger, outcomes, profiles, typed
from phasegate.contract.progress import Progress
from phasegate.contract.results import FinishedTask
from phasegate.contract.scans import Checkout, FileBriefing, Findings
from phasegate.contract.step import Briefing, Requirements
from phasegate.contract.tasks import Origin, TaskSpec

from support import error, single


def keywords_of(record):
    return [name for name, given in inspect.signature(record).parameters.items() if given.kind is given.KEYWORD_ONLY]


def test_the_later_fields_of_a_report_are_given_by_name():
    assert keywords_of(error_report.ErrorReport) == ["severity", "files", "origin"]
    assert "tasks" in keywords_of(outcomes.Success)


def test_an_error_report_holds_plain_and_trimmed_text():
    report = error_report.ErrorReport(error_report.Status.FAILED, "a", "It broke.", " Mend it. ", origin=" ")
    assert (type(report.status), report.recovery, report.origin) == (str, "Mend it.", None)
    with pytest.raises(exceptions.InvalidOutcome, match="must be one of success, partial, failed, blocked"):
        evolve(report, status="lost")


def test_a_record_that_holds_a_mapping_can_still_be_hashed():
    records = [Findings(), Requirements(data=({},)), Briefing(), FinishedTask("Do it.", "done", "1", {})]
    assert (len({*records, *map(evolve, records)}), Briefing().needed) == (4, {})


def test_a_step_is_a_value_that_shows_only_its_public_fields():
    step = Run.start(load_machine(single())).step
    first, second = (evolve(step, inputs={}, outcomes={}, item={}, errors=errors) for errors in ([], ()))
    assert len({first, second}) == 1
    assert [name for name in ("_errors=", "_briefing=", "_source=") if name in repr(step)] == []


def test_a_ledger_is_made_again_from_its_entries_and_shows_every_tier():
    reports = [error_report.ErrorReport.from_dict(error(code, tier)) for code, tier in (("a", "P2"), ("b", "P3"))]
    again = ledger.Ledger(list(ledger.Ledger().after(reports).entries))
    assert (again.entries.has_open("P2"), again.entries.has_open("P1")) == (True, False)
    assert [line[:30] for line in again.view()] == [f"{tier}: Takes 9 s. Find the cause " for tier in ("P2", "P3")]


def test_each_exceptions_exit_code():
    codes = {"PhasegateError": 5, "InvalidOutcome": 22, "MachineNotFound": 4, "RunNotFound": 2, "RunBusy": 7}
    codes |= {"WrongFolder": 3, "StoreError": 31}
    assert ({name: getattr(exceptions, name).exit_code for name in codes}, faults.TransientError.exit_code) == (
        codes,
        32,
    )


def test_what_stands_in_for_a_missing_checkpoint_or_profile():
    assert outcomes.Timeout("Working", "Now", ["All"], outcomes.NO_CHECKPOINT).checkpoint == "No checkpoint was saved."
    assert profiles.read_status(5) == ("FAILURE", 10)


def test_a_time_is_described_and_checked_by_its_format():
    schema = typed.schema_of(dict[str, datetime.datetime])
    assert schema["additionalProperties"] == {"type": "string", "format": "date-time"}
    assert data_schema.mismatches(schema, {"at": "2020-01-02T03:04:05"}) == []


def test_a_schema_may_have_ten_thousand_parts():
    def of(parts):
        return {
            "$defs": {"a": {"anyOf": [True] * 98}},
            "anyOf": [{"$ref": "#/$defs/a"}] * 99 + [True] * (parts - 9_901),
        }

    assert len(data_schema.inlined(of(10_000))["anyOf"]) == 198
    with pytest.raises(ValueError, match="more than 10,000 parts"):
        data_schema.inlined(of(10_001))


def test_a_report_with_no_recovery_is_stored_and_passed_up_with_the_default():
    bare = error_report.ErrorReport.from_dict(error())
    [entry] = ledger.Ledger().after([bare])
    passed_up = ledger.LedgerEntry(bare.error_code, (bare,)).as_report()
    assert entry.latest[0].recovery == passed_up.recovery == ledger.DEFAULT_RECOVERY


def test_the_later_fields_of_a_briefing_and_a_checkout_are_given_by_name():
    assert (keywords_of(Briefing), keywords_of(Checkout)) == (["needed", "sent_back", "rules", "seq"], ["own_side"])
    assert (Briefing().sent_back, Briefing().rules, Briefing().seq, FileBriefing().concerns) == ((), (), 0, ())
    assert (Requirements().must_choose, Requirements().when) == ((), {})


def test_where_a_value_came_from_is_no_part_of_it():
    task, progress = TaskSpec("Do it.", "1", origin=Origin("TASKS.md", "hash")), Progress("r", "r:1", "A", 1, {}, 7)
    assert (task, Briefing(seq=1)) == (TaskSpec("Do it.", "1"), Briefing())
    assert ("origin" in repr(task), "place" in repr(progress), len({progress, evolve(progress)})) == (False, False, 1)
