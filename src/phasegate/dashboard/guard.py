"""Who may talk to the dashboard: its own pages, on this machine, with its token."""

from __future__ import annotations

import hmac
import re

from attrs import frozen
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?")
"""Any port, so that the dashboard also works through an SSH tunnel."""


@frozen
class Guard:
    """The token is the first part of every path. A cookie would be sent to every other port of this host too."""

    app: ASGIApp
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"])
        await (PlainTextResponse(refusal, 403) if refusal else self.app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers, path: str) -> str | None:
        host = headers.get("host", "")
        if not _OWN_HOST.fullmatch(host):
            return "The dashboard answers only as 127.0.0.1 or localhost."
        is_own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        if not is_own_site or headers.get("origin") not in (None, f"http://{host}"):
            return "The dashboard takes no request from another site. Paste its address into the address bar."
        if not hmac.compare_digest(path[1:].partition("/")[0].encode(errors="replace"), self.token.encode()):
            return "This address lacks the dashboard's token. Open the one that `phasegate ui` printed."
        return None
