"""The real exception classes of HTTP clients and model SDKs. Each is made by hand, so nothing is called."""

import errno
import socket
from email.message import Message
from types import SimpleNamespace
from urllib.error import HTTPError, URLError

import pytest

from phasegate import PermanentError, Run, TransientError, load_machine
from phasegate.testing import FakeClock

from support import single

aiohttp, anthropic, boto, genai, httpx, httpx2, openai, requests = map(
    pytest.importorskip,
    ("aiohttp", "anthropic", "botocore.exceptions", "google.genai.errors", "httpx", "httpx2", "openai", "requests"),
)

URL = "https://model.invalid"
REQUEST = httpx2.Request("POST", URL)
PERMANENT = (7, None)


def read(error):
    """The exit code of the fault, and the wait before its retry."""
    run = Run.start(load_machine(single()), clock=FakeClock())
    run.fault(error)
    entry = next(entry for entry in run.trail if entry.fault)
    return entry.fault.exit_code, entry.wait


def wrapped(cause, outer=None):
    outer = outer or RuntimeError("The call failed.")
    outer.__cause__ = cause
    return outer


def of_aiohttp(status, headers):
    return aiohttp.ClientResponseError(SimpleNamespace(real_url=URL), (), status=status, headers=headers)


def of_urllib(status, headers):
    message = Message()
    for name, value in headers.items():
        message[name] = value
    return HTTPError(URL, status, "No.", message, None)


def of_botocore(status, headers, code="Other"):
    metadata = {"HTTPStatusCode": status, "HTTPHeaders": headers}
    return boto.ClientError({"Error": {"Code": code}, "ResponseMetadata": metadata}, "Converse")


def of_genai(status, headers, *details):
    """As its async client raises it, with a response that has aiohttp's `status` and no `status_code`."""
    body = {"error": {"code": status, "status": "REFUSED", "details": list(details)}}
    return genai.APIError(status, body, SimpleNamespace(status=status, headers=headers))


def of_openai(status, headers, body=None):
    return openai.APIStatusError("No.", response=httpx2.Response(status, headers=headers, request=REQUEST), body=body)


def of_anthropic(status, headers, **error):
    response = httpx2.Response(status, headers=headers, request=REQUEST)
    return anthropic.APIStatusError("No.", response=response, body={"type": "error", "error": error})


def of_httpx(status, headers, body=None):
    response = httpx.Response(status, headers=headers, json=body)
    return httpx.HTTPStatusError("No.", request=httpx.Request("POST", URL), response=response)


def of_requests(status, headers):
    response = requests.Response()
    response.status_code = status
    response.headers.update(headers)
    return requests.HTTPError(response=response)


@pytest.mark.parametrize("wrap", [lambda error: error, lambda error: wrapped(ExceptionGroup("", [wrapped(error)]))])
@pytest.mark.parametrize(
    "make", [of_aiohttp, of_urllib, of_botocore, of_genai, of_openai, of_anthropic, of_httpx, of_requests]
)
def test_a_status_and_its_wait_are_read_from_any_client(make, wrap):
    answers = [(401, {}), (409, {}), (429, {}), (503, {"retry-after": "7"})]
    answers.append((429, {"retry-after": "2", "retry-after-ms": "1500"}))
    assert [read(wrap(make(*answer))) for answer in answers] == [PERMANENT, (32, 0), (32, 60), (32, 7), (32, 1.5)]


@pytest.mark.parametrize(
    "error",
    [
        aiohttp.ServerDisconnectedError(),
        aiohttp.ClientOSError(errno.ECONNRESET, "Reset."),
        aiohttp.ClientPayloadError(),
        anthropic.APIConnectionError(request=REQUEST),
        boto.EndpointConnectionError(endpoint_url=URL),
        boto.ReadTimeoutError(endpoint_url=URL),
        httpx.ConnectError("No."),
        httpx.RemoteProtocolError("No."),
        httpx2.ReadTimeout("No."),
        openai.APITimeoutError(REQUEST),
        requests.ConnectionError(),
        requests.ReadTimeout(),
        URLError(ConnectionRefusedError()),
        URLError(socket.gaierror(-2, "Unknown name.")),
        OSError(errno.ENETUNREACH, "No route."),
        of_anthropic(200, {}, type="overloaded_error"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_lost_connection_is_a_network_fault(error):
    assert read(error) == (32, 0)


@pytest.mark.parametrize(
    "error",
    [
        of_openai(429, {}, {"code": "insufficient_quota"}),
        of_openai(429, {}, {"code": "credit_balance_exhausted"}),
        openai.APIError("No.", REQUEST, body={"code": "project_spend_limit_exceeded"}),
        openai.ContentFilterFinishReasonError(),
        of_anthropic(429, {}, type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
        of_httpx(429, {}, {"error": {"type": "insufficient_quota"}}),
        of_genai(429, {}, {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}),
        of_botocore(400, {}, "ServiceQuotaExceededException"),
        genai.ClientError(403, {}),
        NotADirectoryError(),
        OSError(errno.EROFS, "Read-only file system"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_what_no_wait_will_cure_is_permanent(error):
    assert read(error) == PERMANENT


def test_throttling_is_retried_after_the_wait_that_it_names():
    per_minute = {"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}]}
    assert read(of_genai(429, {}, per_minute, {"retryDelay": "37s"})) == (32, 37)
    assert read(of_botocore(400, {}, "ThrottlingException")) == (32, 60)


def test_the_outermost_cause_that_says_anything_decides():
    assert read(wrapped(of_openai(401, {}), TransientError("Signing in again."))) == (32, 0)
    assert read(wrapped(ConnectionError(), PermanentError("Giving up."))) == PERMANENT


def test_words_a_handled_error_and_a_loop_of_causes_say_nothing():
    error = ValueError("429 insufficient_quota")
    error.__context__ = FileNotFoundError()
    assert read(error) == read(wrapped(wrapped(error), error)) == (23, 0)
