import pytest

from phasegate import exit_codes
from phasegate.contract.profiles import read_status

RANGES = [
    ("BLOCKER", "Blocker", 1, "MISSING_ENV MISSING_STATE MISSING_WORKTREE MISSING_SPEC INVALID_ARGS DEPENDENCY_UNMET"),
    ("BLOCKER", "Blocker", 7, "RESOURCE_UNAVAILABLE AWAITING_PERSON BUDGET_SPENT"),
    ("VALIDATION", "Validation Failure", 10, "BLOCKERS_DETECTED TESTS_FAILED LINT_FAILED TYPECHECK_FAILED"),
    ("VALIDATION", "Validation Failure", 14, "SECURITY_ISSUE ESCALATED"),
    ("EXEC", "Execution Failure", 20, "AGENT_FAILED TIMEOUT PARSE_ERROR UNEXPECTED_ERROR"),
    ("RESOURCE", "Resource Failure", 30, "GIT_ERROR FILE_ERROR NETWORK_ERROR REPO_ERROR"),
]
NAMED = [
    (f"EXIT_{category}_{name}", code, prefix)
    for category, prefix, first, names in RANGES
    for code, name in enumerate(names.split(), first)
]


@pytest.mark.parametrize(("name", "code", "prefix"), NAMED)
def test_each_named_code_has_its_number_a_description_and_a_hint(name, code, prefix):
    assert getattr(exit_codes, name) == code
    assert exit_codes.get_exit_code_description(code).startswith(f"{prefix}: ")
    assert exit_codes.get_recovery_hint(code)


def test_the_fixed_descriptions():
    from phasegate.exit_codes import EXIT_SUCCESS, get_exit_code_description

    assert (EXIT_SUCCESS, get_exit_code_description(0)) == (0, "Success")
    assert get_exit_code_description(10) == "Validation Failure: Review found blocking issues"
    assert (get_exit_code_description(19), exit_codes.get_recovery_hint(19)) == ("Unknown exit code: 19", None)


@pytest.mark.parametrize(
    ("test", "first", "last"),
    [
        (exit_codes.is_blocker, 1, 9),
        (exit_codes.is_validation_failure, 10, 19),
        (exit_codes.is_execution_failure, 20, 29),
        (exit_codes.is_resource_failure, 30, 39),
        (exit_codes.is_retryable, 20, 39),
    ],
)
def test_the_tests_go_by_range(test, first, last):
    assert [code for code in range(-5, 256) if test(code)] == list(range(first, last + 1))


@pytest.mark.parametrize(
    ("profile", "statuses", "code", "read_as"),
    [
        ("plain", [0], "SUCCESS", None),
        ("plain", [124], "TIMEOUT", None),
        ("plain", [126, 127], "MISSING", 1),
        ("plain", [-1, -9, 130, 137, 159], "retry", 20),
        ("plain", [1, 2, 21, 125, 128, 129, 160, 255], "FAILURE", 10),
        ("adw", range(1, 10), "MISSING", "itself"),
        ("adw", range(10, 20), "FAILURE", "itself"),
        ("adw", [21], "TIMEOUT", "itself"),
        ("adw", [20, *range(22, 40)], "retry", "itself"),
        ("adw", [40], "FAILURE", 10),
        ("adw", [0], "SUCCESS", None),
        ("pytest", [1, 2, 3, 4, 6], "FAILURE", 11),
        ("pytest", [5], "MISSING", 4),
        ("pytest", [127], "MISSING", 1),
        ({2: "MISSING"}, [2], "MISSING", 6),
        ({75: "retry"}, [75], "retry", 20),
        ({0: "FAILURE"}, [0, 1], "FAILURE", 10),
        ({1: "SUCCESS"}, [0, 1], "SUCCESS", None),
        ({3: "TIMEOUT"}, [3], "TIMEOUT", None),
    ],
)
def test_profiles(profile, statuses, code, read_as):
    for status in statuses:
        assert read_status(status, profile) == (code, status if read_as == "itself" else read_as)
