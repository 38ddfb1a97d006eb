"""The edges of contract/: each bound on both of its sides, and each field where it belongs."""

from pathlib import Path
from types import SimpleNamespace

import attrs
import pytest

from phasegate import ErrorReport, InvalidOutcome, Ledger, PermanentError, Run, Success, TransientError, exit_codes
from phasegate.analysis.samples import BUILDERS, failure, missing, partial, success, timeout
from phasegate.contract import exceptions, sizes
from phasegate.contract.assignment import Assignment
from phasegate.contract.client_errors import seconds
from phasegate.contract.error_report import Status
from phasegate.contract.events import Author, Result, Usage
from phasegate.contract.faults import Fault, classify, http_fault, rejection, shortened
from phasegate.contract.outcomes import NO_CHECKPOINT, gist, outcome_from
from phasegate.contract.profiles import read_status
from phasegate.contract.step import Requirements
from phasegate.contract.trail import Entry, Kind
from phasegate.storage.codec import from_data, to_data
from phasegate.text.json_data import dumps
from phasegate.text.phrases import clip

from support import error, play, standard

P2 = ErrorReport.from_dict(error())


def test_the_size_limits():
    mib = 1024 * 1024
    assert (mib, mib, 64 * mib) == (sizes.MACHINE_BYTES, sizes.OUTCOME_BYTES, sizes.REPLY_BYTES)
    assert (sizes.STATES, sizes.TASKS, sizes.DEPTH) == (1_000, 10_000, 32)


def test_the_words_that_are_stored():
    released = ["start", "attempt", "checkpoint", "rejection", "fault", "transition", "resume", "cancel"]
    assert list(Kind) == [*released, "note", "collect", "look", "usage", "task", "fork", "add", "drop"]
    assert list(Author) == ["agent", "engine", "person"]
    for status in ("success", "partial", "failed", "blocked"):
        assert ErrorReport(status, "a", "b").to_dict() == {
            **{"status": status, "error_code": "a", "message": "b"},
            **{"recovery": None, "severity": "P2", "files": [], "origin": None},
        }


def test_each_exceptions_exit_code():
    usual = ["InvalidArgument", "MachineError", "RunExists", "RunStopped", "StaleStep", "PersonRequired"]
    others = {"InvalidOutcome": 22, "MachineNotFound": 4, "RunNotFound": 2, "RunBusy": 7, "StoreError": 31}
    expected = dict.fromkeys([*usual, "ChecksRequired"], 5) | others
    assert {name: getattr(exceptions, name).exit_code for name in expected} == expected
    problem = exceptions.StoreError("Full.", "Make room.")
    assert (problem.message, problem.recovery, str(problem)) == ("Full.", "Make room.", "Full. Make room.")
    assert (str(PermanentError("No.")), PermanentError("No.").recovery) == ("No.", "")
    assert (exit_codes.get_recovery_hint(99), exit_codes.get_exit_code_description(0)) == (None, "Success")


def test_every_status_under_every_profile():
    plain = dict.fromkeys(range(256), ("FAILURE", 10)) | dict.fromkeys([-9, -1, *range(130, 160)], ("retry", 20))
    plain |= {0: ("SUCCESS", None), 124: ("TIMEOUT", None), 126: ("MISSING", 1), 127: ("MISSING", 1)}
    plain[141] = ("FAILURE", 10)  # A closed pipe, which another try would meet again.
    adw = {n: ("MISSING" if n < 10 else "FAILURE" if n < 20 else "retry", n) for n in range(1, 40)}
    by_pytest = dict.fromkeys([1, 2, 3, 4, 6], ("FAILURE", 11)) | {5: ("MISSING", 4)}
    assert {status: read_status(status) for status in plain} == plain
    assert {status: read_status(status, "adw") for status in plain} == plain | adw | {21: ("TIMEOUT", 21)}
    assert {status: read_status(status, "pytest") for status in plain} == plain | by_pytest


def http_error(status, headers=None, **fields):
    problem = OSError("HTTP")
    vars(problem).update(response=SimpleNamespace(status_code=status, headers=headers), **fields)
    return problem


def test_every_http_status():
    expected = {399: 31, 600: 31} | dict.fromkeys(range(400, 500), 7)
    expected |= dict.fromkeys([408, 409, 429, *range(500, 600)], 32)
    assert {status: classify(http_error(status)).exit_code for status in expected} == expected
    assert http_fault(399, "Odd.") == Fault("Odd.", 32)


DATE = "Thu, 01 Jan 1970 00:01:40 GMT"
OWN = {"Retry-After": "5"}


@pytest.mark.parametrize(
    ("problem", "fault"),
    [
        (http_error(429), Fault("OSError: HTTP", 32, 60)),
        (http_error(404), Fault("OSError: HTTP", 7)),
        (http_error(429, {"retry-after": "0"}), Fault("OSError: HTTP", 32, 0)),
        (http_error(429, {"Retry-After": DATE}), Fault("OSError: HTTP", 32, None, 100)),
        (http_error(503, {"Retry-After": "soon"}), Fault("OSError: HTTP", 32)),
        (http_error(503, OWN, retry_after=9), Fault("OSError: HTTP", 32, 9)),
        (http_error(503, OWN, retry_after=[]), Fault("OSError: HTTP", 32, 5)),
        (TransientError("Busy.", retry_after=0.5), Fault("Busy.", 32, 0.5)),
        (PermanentError("No."), Fault("No.", 7)),
        (TimeoutError(), Fault("TimeoutError", 32)),
        (OSError("Full"), Fault("OSError: Full", 31)),
        (KeyError(), Fault("KeyError", 23)),
        (InvalidOutcome(["One.", "Two."]), Fault("The report was rejected. One. Two.", 22, problems=("One.", "Two."))),
    ],
)
def test_the_whole_fault_of_an_exception(problem, fault):
    assert classify(problem) == fault


def test_an_invalid_outcome_with_no_problem_named_is_still_a_rejection():
    assert classify(InvalidOutcome([])).problems


def test_a_fault_as_an_exception_keeps_its_kind_its_words_and_its_wait():
    for fault in (rejection(["No code."]), Fault("No.", 7), Fault("Later.", 20), Fault("Later.", 20, 4)):
        assert classify(fault.as_exception(0)) == fault
    assert classify(Fault("Later.", 20, retry_at=30).as_exception(10)) == Fault("Later.", 20, 20)
    assert [Fault("", 20, retry_at=at).asked_wait(10) for at in (None, 5, 10.5)] == [0, 0, 0.5]
    assert [seconds(value) for value in (0, "0.5", -1, "nan", "inf", None)] == [0, 0.5, None, None, 1e12, None]


def test_a_fault_is_shortened_and_loses_no_field():
    fault = Fault("m", 22, 1, 2, ("p",), "r", (P2,))
    assert shortened(fault) == fault
    assert rejection(["p"], "r", [P2]) == Fault("The report was rejected. p", 22, None, None, ("p",), "r", (P2,))
    assert [len(rejection(["p"] * count).problems) for count in (50, 51, 500)] == [50, 51, 51]
    assert len(dumps(to_data(shortened(Fault("m" * 10**6, 22, problems=("p" * 10**6,), reply="r" * 10**6))))) < 10_000


@pytest.mark.parametrize("build", BUILDERS.values())
@pytest.mark.parametrize("optional", [{}, {"resolves": ["a"]}])
def test_an_outcome_may_be_1_mib_to_the_byte(build, optional):
    name = next(name for name, value in build().to_dict().items() if name != "code" and isinstance(value, str))
    room = sizes.OUTCOME_BYTES - len(dumps(build(**{name: "x"}, **optional).to_dict())) + 1
    assert len(getattr(build(**{name: "x" * room}, **optional), name)) == room
    with pytest.raises(InvalidOutcome, match="1 MiB"):
        build(**{name: "x" * (room + 1)}, **optional)


def test_text_that_grows_sixfold_as_json_is_measured_as_json():
    with pytest.raises(InvalidOutcome, match="1 MiB"):
        success(summary="\1" * (sizes.OUTCOME_BYTES // 6 + 1))


@pytest.mark.parametrize(
    "wrong",
    [
        *({"errors": 1}, {"errors": [1]}, {"resolves": [1]}, {"resolves": "a"}, {"return_to": 1}, {"data": 1}),
        *({"extra": 1}, {"extra": {"summary": "s"}}, {"extra": {"code": 1}}, {"extra": {"a": {1}}}, {"tasks": [""]}),
    ],
    ids=str,
)
def test_one_wrong_optional_field_is_enough(wrong):
    with pytest.raises(InvalidOutcome) as caught:
        success(**wrong)
    assert len(caught.value.problems) == 1


def test_optional_fields_are_kept_and_written_back():
    given = {"errors": [P2.to_dict()], "resolves": ["a"], "return_to": "B", "data": {"k": [1]}, "mood": ["fine"]}
    for data in (success().to_dict() | given | {"tasks": ["t"]}, timeout().to_dict() | given):
        outcome = outcome_from(data)
        assert (outcome.to_dict(), set(outcome.extra), type(outcome.to_dict()["data"]["k"])) == (data, {"mood"}, list)
        assert hash(outcome) == hash(outcome_from(data))
    assert (success(return_to=" B ").return_to, success(return_to=" ").return_to) == ("B", None)
    assert success(data=[], errors="", resolves="", tasks="") == success()
    with pytest.raises(InvalidOutcome, match="Only a SUCCESS"):
        outcome_from(failure().to_dict() | {"tasks": ["t"]})


def test_each_outcomes_gist_and_text():
    outcomes = [success(summary="a"), failure(reason="a"), partial(reason="a"), timeout(last_operation="a")]
    assert [*map(gist, outcomes), gist(missing(missing=["a"]))] == [*"aaaa", "Missing: a"]
    for build in BUILDERS.values():
        values = [value for name, value in build().to_dict().items() if name not in ("code", "percent")]
        assert build().all_text().split("\n") == [t for v in values for t in ([v] if isinstance(v, str) else v)]


@pytest.mark.parametrize(
    ("code", "return_to", "tasks", "problems"),
    [
        ("SUCCESS", None, ["t"], 0),
        ("SUCCESS", "NEXT", ["t"], 0),
        ("SUCCESS", "OTHER", ["t"], 1),
        ("SUCCESS", None, ["t", "u"], 1),
        ("SUCCESS", "NOWHERE", None, 1),
        ("SUCCESS", 1, "tu", 0),
        ("FAILURE", "NOWHERE", ["t", "u"], 0),
    ],
)
def test_what_a_state_lets_a_report_choose_and_plan(code, return_to, tasks, problems):
    required = Requirements(choices={"SUCCESS": ("NEXT", "OTHER")}, planned_tasks=1, controller="NEXT")
    found = required.problems(code, return_to, tasks)
    assert (len(found), all(found)) == (problems, True)
    assert Requirements().problems("SUCCESS", None, ["t"])


def test_a_ledger_entry_as_a_parent_run_gets_it():
    minor = ErrorReport("partial", "slow", "Old.", "Wait.", severity="P3", files=["a", "b", "c"], origin="one")
    newer = ErrorReport("failed", "slow", "New.", severity="P3", files=["d", "e"], origin="two")
    (entry,) = Ledger().after([minor], origin="TEST").after([newer]).after(resolves="other")
    assert entry.to_dict() == {
        **{"status": "failed", "error_code": "slow", "message": "New.", "recovery": entry.recovery, "severity": "P2"},
        **{"files": list("abcde"), "origin": "two", "occurrences": 2},
        **{"messages": ["Old.", "New."], "origins": ["TEST/one", "two"]},
    }
    assert list(Ledger((entry,)).after(resolves="slow")) == []
    assert Ledger().after([minor]).view() == ["P3: Old. Wait."]


def test_a_result_survives_json_whatever_it_holds():
    for content in (success(data={"a": [1]}), rejection(["No code."], "Done!", [P2])):
        result = Result(content, Usage(1, 2, 3), Author.PERSON, "Tester", ("No.",), 11, "Half.", "1.log")
        assert from_data(to_data(result), Result) == result
    assert to_data(Result(success())) == {"content": success().to_dict()}


def test_a_step_as_a_command_gets_it():
    run = Run.start(standard(), goal="Export", tasks=["a"], inputs={"k": [1]}, id="r")
    for reply in (success(), failure(errors=[P2])):
        run.report(reply)
    run.resume("Go on.")
    run.step.save_checkpoint("Half.")
    run.report(partial())
    assert run.step.to_dict() == {
        **{"id": "r:4", "run_id": "r", "state": "WORK", "kind": "agent", "goal": "Export", "task": "a"},
        **{"attempt": 1, "wait": 0, "timeout": 3600, "interrupted": False, "inputs": {"k": [1]}},
        **{"outcomes": {"INIT": success().to_dict()}, "last": partial().to_dict(), "remaining": ["The rest"]},
        **{"feedback": failure(errors=[P2]).to_dict(), "checkpoint": "Half.", "note": "Go on."},
        **{"notes": ["Go on."], "session": None, "fallback": False, "path": "WORK", "item": None, "tasks": []},
        **{"errors": [run.open_errors[0].to_dict()], "prompt": run.step.prompt, "cwd": str(Path.cwd())},
    }
    assert "result" in run.step.schema["properties"]


def test_good_tasks_do_not_excuse_a_success_with_no_evidence():
    with pytest.raises(InvalidOutcome, match="needs evidence"):
        success(deliverables=[], checks_passed=[], tasks=["A"])


def test_data_is_checked_even_if_it_is_also_given_as_extra():
    both = {"key": object()}
    with pytest.raises(InvalidOutcome, match="not JSON"):
        Success("Done.", ["a.py"], [], [], data=both, extra=both)


def test_each_bad_error_report_is_named_by_its_place():
    with pytest.raises(InvalidOutcome) as raised:
        success(errors=[error(severity="P9"), error(), error(status="fine")])
    assert [problem.split(" of ")[0] for problem in raised.value.problems] == ["In item 1", "In item 3"]


def test_what_may_be_given_by_position():
    def positional(cls):
        return [field.name for field in attrs.fields(cls) if not field.kw_only]

    assert positional(ErrorReport) == ["status", "error_code", "message", "recovery"]
    assert positional(Success) == ["summary", "deliverables", "checks_passed", "observations"]


def test_an_error_report_holds_plain_words_and_takes_blanks_as_absent():
    report = ErrorReport(Status.FAILED, "a", "B.", "", severity="")
    assert (type(report.status), report.recovery, report.severity) == (str, None, "P2")


def test_a_parent_run_is_told_the_tier_that_an_error_has_earned():
    ledger = Ledger().after([P2]).after([P2]).after([P2])
    assert [entry.as_report().severity for entry in ledger] == ["P1"]


def test_the_checkpoint_of_a_timeout_that_has_none():
    assert timeout(checkpoint=NO_CHECKPOINT).checkpoint == "No checkpoint was saved."


def test_an_exceptions_error_code_is_its_name():
    assert [kind("A.").error_code for kind in (exceptions.StaleStep, exceptions.RunNotFound)] == [
        "stale-step",
        "run-not-found",
    ]


def test_a_step_is_the_same_value_whichever_object_gave_it():
    run = Run.start(standard(), inputs={"key": [1]})
    play(run, success(), success(), failure())
    restored = Run.restore(run.machine, run.snapshot())
    assert {run.step} == {restored.step}
    assert restored.step.inputs == {"key": [1]}
    assert ", _" not in repr(run.step)


def test_a_checkpoint_belongs_to_the_step_that_saves_it():
    run = Run.start(standard())
    earlier = run.step
    run.report(success())
    with pytest.raises(exceptions.StaleStep):
        earlier.save_checkpoint("Late.")


def test_free_data_comes_back_read_only_and_goes_out_plain():
    deep = {"key": [list(range(100))]}
    brief = from_data({"cwd": "", "inputs": deep, "checked": ("WORK",)}, Assignment)
    assert (brief.inputs, brief.checked) == (deep, ("WORK",))
    with pytest.raises(TypeError, match="read-only"):
        brief.inputs["key"].clear()
    assert type(to_data(brief)["inputs"]["key"]) is list


@pytest.mark.parametrize("content", [success(errors=[P2]), rejection(["No code."], errors=[P2])])
def test_a_result_comes_back_from_its_data(content):
    assert from_data(to_data(Result(content)), Result) == Result(content)


def test_an_error_report_has_one_form_as_data():
    assert to_data(P2) == P2.to_dict()
    assert from_data(error(severity=None), ErrorReport) == P2


def test_an_entry_inside_another_record_keeps_its_details():
    holder = attrs.make_class("Holder", {"entry": attrs.field(type=Entry)})
    entry = Entry(**{"run_id": "r", "seq": 1, "at": 0, "kind": Kind.CANCEL, "note": "Enough."})
    assert to_data(holder(entry))["entry"]["note"] == "Enough."


def test_a_text_is_clipped_only_where_that_makes_it_shorter():
    texts = ["x" * length for length in range(90, 200)]
    assert all(clip(text, 100) == text or len(clip(text, 100)) < len(text) for text in texts)
    assert "[99 characters left out]" in clip(texts[-1], 100)
