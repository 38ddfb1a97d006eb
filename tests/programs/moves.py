"""What the mock model does on a bad day, in each vendor's own form."""

_DETAIL = "type.googleapis.com/google.rpc."


def refusal(status, headers=None, **error):
    return {"refuse": [status, error, headers or {}]}


def google_refusal(status, message, kind=None, **detail):
    details = [{"@type": _DETAIL + kind} | detail] if kind else []
    return refusal(status, code=status, message=message, details=details)


BAD_KEY = {
    "codex": refusal(401, message="Incorrect API key provided."),
    "gemini": google_refusal(400, "API key not valid. Please pass a valid API key."),
    "opencode": refusal(401, message="Incorrect API key provided."),
}
DAILY_QUOTA = google_refusal(429, "Quota exceeded.", "QuotaFailure", violations=[{"quotaId": "RequestsPerDay"}])


def usage_limit(program, now, seconds):
    """A limit that ends in so many seconds."""
    if program == "codex":
        return refusal(429, type="usage_limit_reached", plan_type="plus", resets_at=int(now + seconds))
    if program == "gemini":
        return google_refusal(429, "Quota exceeded.", "RetryInfo", retryDelay=f"{seconds}s")
    return refusal(429, {"Retry-After": seconds}, message="Usage limit reached.")
