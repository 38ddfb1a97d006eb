"""The tables of what other programs say, and the words that are stored, entry by entry."""

import errno

import pytest

from phasegate.contract import error_report, faults, ledger, tasks
from phasegate.contract.client_errors import is_final, is_lost_connection, status_of

FINAL = """insufficient_quota credit_balance_exhausted billing_error billing_not_active billing_hard_limit_reached
usage_limit_exceeded organization_usage_limit_exceeded organization_spend_limit_exceeded project_spend_limit_exceeded
enforced_spend_limit_reached content_filter"""
STATUSES = {
    429: """Throttling ThrottlingException throttlingException ThrottledException RequestThrottled
    RequestThrottledException RequestLimitExceeded TooManyRequestsException ProvisionedThroughputExceededException
    rate_limit_error rate_limit_exceeded""",
    408: "RequestTimeout RequestTimeoutException",
    529: "overloaded_error",
}
LOST = {
    "builtins": "ConnectionError TimeoutError",
    "socket": "gaierror",
    "http.client": "IncompleteRead",
    "aiohttp": "ClientConnectionError ClientPayloadError",
    "botocore.exceptions": "ConnectionError HTTPClientError IncompleteReadError",
    "requests": "ConnectionError Timeout ChunkedEncodingError",
    **dict.fromkeys(["anthropic", "openai"], "APIConnectionError"),
    **dict.fromkeys(["httpx", "httpx2"], "TimeoutException NetworkError RemoteProtocolError ProxyError"),
}


def stand_in(name="Error", module="sdk", **attributes):
    return type(name, (Exception,), {"__module__": module, **attributes})()


def test_each_code_that_a_service_may_state():
    assert [code for code in FINAL.split() if not is_final(stand_in(body={"code": code}))] == []
    for status, codes in STATUSES.items():
        assert {status_of(stand_in(body={"code": code})) for code in codes.split()} == {status}


def test_each_way_to_lose_a_connection():
    lost = [stand_in(name, module) for module, names in LOST.items() for name in names.split()]
    assert [error for error in [*lost, OSError(errno.EHOSTDOWN, "Down.")] if not is_lost_connection(error)] == []


@pytest.mark.parametrize("words", [tasks.Status, error_report.Status])
def test_a_status_is_stored_as_its_name_in_lower_case(words):
    assert [word.value for word in words] == [word.name.lower() for word in words]


def test_the_thresholds():
    assert (ledger.WIDESPREAD_FILES, ledger.BLOCKING_REPORTS, faults.RATE_LIMIT_WAIT) == (5, 3, 60)
    assert (tasks.is_task_id("x" * 100), tasks.is_task_id("x" * 101)) == (True, False)
    assert faults.rejection(["x"] * 52).problems[49:] == ("x", "There are 2 more problems.")
