"""What the exceptions of HTTP clients and model SDKs say, read by their shape so that none of them is imported."""

import errno
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

FINAL_CODES = {
    *("insufficient_quota", "credit_balance_exhausted", "billing_error", "billing_not_active"),
    *("billing_hard_limit_reached", "usage_limit_exceeded", "organization_usage_limit_exceeded"),
    *("organization_spend_limit_exceeded", "project_spend_limit_exceeded", "enforced_spend_limit_reached"),
    "content_filter",
}
"""A service's codes for what no wait will cure, though it may send them with a 429."""

# AWS throttles with a 400, and an error in the middle of a stream comes after a 200.
_STATUS_OF_CODE = {
    **dict.fromkeys(("Throttling", "ThrottlingException", "throttlingException", "ThrottledException"), 429),
    **dict.fromkeys(("RequestThrottled", "RequestThrottledException", "RequestLimitExceeded"), 429),
    **dict.fromkeys(("TooManyRequestsException", "ProvisionedThroughputExceededException"), 429),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded"), 429),
    **dict.fromkeys(("RequestTimeout", "RequestTimeoutException"), 408),
    "overloaded_error": 529,
}
_HTTPX = ("TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError")
_CONNECTION_CLASSES = {
    "builtins": ("ConnectionError", "TimeoutError"),
    "socket": ("gaierror",),
    "http": ("IncompleteRead",),
    "aiohttp": ("ClientConnectionError", "ClientPayloadError"),
    "anthropic": ("APIConnectionError",),
    "botocore": ("ConnectionError", "HTTPClientError", "IncompleteReadError"),
    "httpx": _HTTPX,
    "httpx2": _HTTPX,
    "openai": ("APIConnectionError",),
    "requests": ("ConnectionError", "Timeout", "ChunkedEncodingError"),
}
_NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH)
_BODY_DEPTH = 6


def is_lost_connection(error: BaseException) -> bool:
    return (isinstance(error, OSError) and error.errno in _NO_ROUTE) or any(
        cls.__name__ in _CONNECTION_CLASSES.get(cls.__module__.partition(".")[0], ()) for cls in type(error).__mro__
    )


def is_final(error: BaseException) -> bool:
    """Whether a service says that the credit or the day's quota is spent, or that its filter refused the content."""
    return (
        not FINAL_CODES.isdisjoint(_codes(error))
        or any("PerDay" in quota for quota in _stated(error, "quotaId"))
        or type(error).__name__ == "ContentFilterFinishReasonError"
    )


def status_of(error: BaseException) -> int | None:
    """The HTTP error status that it carries, or that its code stands for."""
    response = _get(error, "response")
    statuses = [
        *map(_STATUS_OF_CODE.get, _codes(error)),
        *(_get(holder, name) for holder in (error, response) for name in ("status_code", "status")),
        _get(response, "ResponseMetadata", "HTTPStatusCode"),
        _get(error, "code") if _get(error, "details") is not None else None,
    ]
    return next((status for status in statuses if isinstance(status, int) and 400 <= status < 600), None)


def asked_time(error: BaseException) -> dict[str, float | None]:
    """The wait that it names, as `retry_after`, or the time, as `retry_at`."""
    milliseconds, header = seconds(_header(error, "retry-after-ms")), _header(error, "retry-after")
    delays = (delay.removesuffix("s") for delay in _stated(error, "retryDelay"))
    return first_time(milliseconds and milliseconds / 1000, _get(error, "retry_after"), header, *delays)


def first_time(*values: object) -> dict[str, float | None]:
    """The first value that is a number of seconds, as `retry_after`, or an HTTP date, as `retry_at`."""
    for asked in values:
        if (wait := seconds(asked)) is not None:
            return {"retry_after": wait}
        if isinstance(asked, str):
            from email.utils import parsedate_to_datetime

            with suppress(ValueError, OverflowError):
                return {"retry_at": parsedate_to_datetime(asked).timestamp()}
    return {}


def seconds(value: Any) -> float | None:
    """A number of seconds from a field that may hold anything."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return min(number, 1e12) if number >= 0 and not math.isnan(number) else None


def _header(error: BaseException, name: str) -> Any:
    response = _get(error, "response")
    for headers in (
        _get(error, "headers"),
        _get(response, "headers"),
        _get(response, "ResponseMetadata", "HTTPHeaders"),
    ):
        with suppress(Exception):
            if (value := headers.get(name, headers.get(name.title()))) is not None:
                return value
    return None


def _codes(error: BaseException) -> list[str]:
    return _stated(error, "code", "Code", "type", "error_code")


def _stated(error: BaseException, *keys: str) -> list[str]:
    """The texts under these keys in the body of the service's answer."""
    bodies = [_get(error, "body"), _get(error, "details"), _get(error, "response", "Error")]
    with suppress(Exception):
        # `content` would wait for a body that is still on its way.
        bodies.append(json.loads(_get(error, "response", "_content")))
    return [value for key, value in _members(bodies, _BODY_DEPTH) if key in keys and isinstance(value, str)]


def _members(value: object, depth: int) -> Iterator[tuple[object, object]]:
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in pairs:
        yield key, item
        yield from _members(item, depth - 1) if depth else ()


def _get(holder: Any, *path: str) -> Any:
    """What a path of attributes or keys leads to, or None. Another library's property can raise anything."""
    try:
        for name in path:
            holder = holder[name] if isinstance(holder, Mapping) else getattr(holder, name)
    except Exception:
        return None
    return holder
