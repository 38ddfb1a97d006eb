"""The stored format: each record's keys, and what a key that is left out stands for.

The codec takes both from the classes, so renaming a field or changing a default would change what stored data means.
A line here never changes. A new field only adds its key, with the value that data written without it stands for.
"""

from collections.abc import Mapping

import attrs
import pytest

from phasegate.contract.assignment import Assignment, ChildLink
from phasegate.contract.concerns import Concern
from phasegate.contract.events import Cancel, Report, Result, Resume, Scanned, Usage
from phasegate.contract.faults import Fault
from phasegate.contract.ledger import Ledger, LedgerEntry
from phasegate.contract.scans import Checkout, Findings, Scan
from phasegate.contract.tasks import Origin, Status, TaskSpec
from phasegate.contract.trail import Entry
from phasegate.engine.counters import Counters, Streak
from phasegate.engine.files import Files, Seal
from phasegate.engine.handoff import Handoff, Session
from phasegate.engine.metrics import Tally, TaskResult
from phasegate.engine.position import Attempts, Plan, Position, Stop, Visit
from phasegate.storage.codec import RENAMED, from_data, to_data


def keys(required="", *, null="", empty="", zero="", false="", **other):
    """Keys by what their absence means. `empty` is an empty list, and `...` marks a key that is always there."""
    groups = [(required, ...), (null, None), (empty, []), (zero, 0), (false, False)]
    return {key: absent for names, absent in groups for key in names.split()} | other


KEYS = {
    ChildLink: keys("name step state", null="item", empty="needed", prefix="", tree=""),
    Assignment: keys(
        "cwd",
        null="store link base machine_file",
        empty="may_change_tests checked",
        goal="",
        subfolder="",
        inputs={},
        tags={},
        secrets={},
    ),
    TaskSpec: keys("text id", empty="needs", origin=None),
    Origin: keys("file hash"),
    Usage: keys(null="cost input_tokens output_tokens", zero="unpriced"),
    Fault: keys("message exit_code", null="retry_after retry_at reply", empty="problems errors"),
    Result: keys(
        "content",
        null="usage by exit_code checkpoint log session last_words seconds sight unjudged",
        empty="objections objectors denied sent_back",
        false="replaced",
        author="agent",
    ),
    Resume: keys("note", null="to machine cwd store", empty="resolves", false="skip unprotect fresh"),
    Report: keys("outcome", null="by", author="agent"),
    Scanned: keys("sight", null="warning"),
    Scan: keys("tree", empty="changed", findings={}),
    Checkout: keys(
        empty="marked overridden",
        false="is_behind has_mended is_given_up",
        base="",
        start="",
        work="",
        replaces="",
        kept="",
        own_side="",
    ),
    Concern: keys("name", null="task", empty="evidence", false="goes_up", state="", accepted_by="", why=""),
    Findings: keys(
        null="protected checkout",
        empty="unsealed violations rebased summary tests memory concerns accepts unapproved",
        false="afresh",
    ),
    Seal: keys("state tree", empty="broken_by"),
    Files: keys(
        null="seal due unjudged",
        empty="entered summary baselines passed memory concerns earlier_concerns",
        false="unseen waived unprotected adds_tests had_baseline",
        tree="",
        start="",
        protected="",
        checkout={},
    ),
    Cancel: keys("note"),
    Entry: keys(
        "run_id seq at kind",
        null="""
            source step attempt task code target rule reason outcome author streak stalls steps stop_code machine name
            tasks by usage exit_code checkpoint log claim fault wait note to cwd store session seconds warning
            tree findings unjudged status branch rules origin inherited
        """,
        empty="objections objectors resolves changed errors denied sent_back added",
        false="withheld interrupted skip unprotect final fallback replaced unpriced only_waits first fresh",
    ),
    LedgerEntry: keys("error_code", empty="latest files messages origins", zero="occurrences strikes"),
    Ledger: keys(empty="entries"),
    Streak: keys(null="code percent", zero="count remaining stalls"),
    Counters: keys(null="code", zero="steps count", empty="lines"),
    Plan: keys(zero="total started finished stopped_in_a_row", empty="skipped"),
    Handoff: keys(
        null="last note",
        empty="outcomes before_tasks failures checkpoints remaining notes unread sessions denied sent_back",
    ),
    Session: keys("state id", false="fallback", usage={}),
    Attempts: keys(null="rejected", zero="starts wait not_before before_fallback", empty="errors held"),
    Visit: keys("state step since", false="given_up", collected={}),
    Stop: keys("error exit_code resumes_in"),
    Position: keys(
        "run_id state",
        null="stop visit cwd store branch",
        zero="seq spent task_spent tokens worked",
        false="unpriced",
        empty="visited",
        step=1,
        rules=1,
        counters={},
        plan={},
        handoff={},
        attempts={},
        ledger={},
        files={},
    ),
    TaskResult: keys("task state outcome"),
    Tally: keys(
        null="state since_pass began",
        zero="seq at retries overruled task_seconds woken",
        empty="deliverables checks_passed resolves added first dropped statuses",
        counts={},
        seconds={},
        worked={},
        usage={},
    ),
}


@pytest.mark.parametrize("cls", KEYS)
def test_a_stored_record_keeps_its_keys_and_what_their_absence_means(cls):
    fields = {
        RENAMED.get(cls, {}).get(field.name, field.name): field for field in attrs.fields(attrs.resolve_types(cls))
    }
    assert fields.keys() == KEYS[cls].keys()
    for key, field in fields.items():
        default = field.default.factory() if isinstance(field.default, attrs.Factory) else field.default
        if (absent := KEYS[cls][key]) is ...:
            assert default is attrs.NOTHING, key
        else:
            assert default == (field.converter or (lambda value: value))(from_data(absent, field.type)), key


@attrs.frozen
class Later:
    statuses: Mapping[int, Status] = attrs.Factory(dict)
    usage: Usage | None = None


def test_a_class_that_the_codec_has_never_heard_of_is_stored_like_any_other():
    record, data = Later({2: Status.DONE, 1: Status.SKIPPED}), {"statuses": [[2, "done"], [1, "skipped"]]}
    assert (to_data(record), to_data(Later()), from_data({}, Later)) == (data, {}, Later())
    assert from_data(data, Later) == record
    assert from_data(data, Later).statuses[2] is Status.DONE


@pytest.mark.parametrize(
    "data",
    [
        {"statuses": [["2", "done"]]},
        {"statuses": [[2, "over"]]},
        {"statuses": None},
        {"usage": {"cost": "1"}},
        {"usage": {"input_tokens": True}},
        {"usage": []},
        {"other": 1},
        [],
    ],
)
def test_a_value_of_the_wrong_type_is_refused_and_never_coerced(data):
    with pytest.raises(ValueError, match="Error: "):
        from_data(data, Later)
