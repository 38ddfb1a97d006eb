"""The dashboard's routes, and their server on loopback."""

import hmac
import os
import re
import secrets
import socket
import time
from collections.abc import Callable

import uvicorn
from attrs import frozen
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from phasegate.contract.arguments import tags_from
from phasegate.contract.exceptions import InvalidArgument, PhasegateError, RunNotFound
from phasegate.dashboard import acts, folds, pages
from phasegate.dashboard.site import Site
from phasegate.storage.backend import Filter
from phasegate.storage.store import backend_of
from phasegate.text.phrases import printable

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


_FRESH_SECONDS = 5
"""A page is drawn again this often even with no commit, since time passes and drivers die."""


def application(site: Site, token: str) -> ASGIApp:
    def live(draw: Callable[[Request], pages.Page]) -> Callable[[Request], Response]:
        """An open tab keeps asking for its page, with the version that it has. Mostly nothing has changed."""

        def endpoint(request: Request) -> Response:
            try:
                version = f"{site.store and backend_of(site.store).mark()} {time.time() // _FRESH_SECONDS}"
                version += f" {hash(frozenset(site.checking))}"
                if request.headers.get("x-version") == version:
                    return Response(status_code=204)
                page = draw(request)
            except PhasegateError as error:
                return HTMLResponse(pages.problem(site, error), 404 if isinstance(error, RunNotFound) else 400)
            return HTMLResponse(page.html, headers={} if page.has_output else {"X-Version": version})

        return endpoint

    def runs(request: Request) -> pages.Page:
        query = request.query_params  # A box that is left empty filters nothing.
        machine, tags = query.get("machine", "").strip() or None, tags_from(list(filter(None, query.getlist("tag"))))
        wanted = Filter(machine=machine, tags=tags, waiting="waiting" in query or None)
        return pages.runs(site, query.get("group"), _number(request, "page") or 1, wanted)

    def run(request: Request) -> pages.Page:
        query = request.query_params
        return pages.run(site, query.get("id", ""), _number(request, "before"), whole_board="all" in query)

    def change(request: Request) -> pages.Page:
        given = request.query_params.get
        what = _number(request, "entry"), given("before", ""), given("after", ""), _number(request, "file")
        return pages.fold(
            site, "change", folds.change(site.open(given("id", "")), *what, _number(request, "start") or 0)
        )

    def transcript(request: Request) -> pages.Page:
        given = request.query_params.get
        what = _number(request, "entry") or 0, given("part", ""), _number(request, "start") or 0
        return pages.fold(site, "transcript", folds.transcript(site.open(given("id", "")), *what))

    def report(request: Request) -> pages.Page:
        return pages.report(site, request.query_params.get("id", ""))

    async def act(request: Request) -> Response:
        try:
            given = await _texts(request, "run", "act", "seen", "note", "to", "data")
            said = await run_in_threadpool(acts.act, site, *given)
        except PhasegateError as error:
            # A refusal is an answer for the person, and no fault for the browser to log.
            return JSONResponse({"done": False, "message": printable(str(error))})
        return JSONResponse({"done": True, "message": printable(said)})

    routes = [
        Route("/", live(runs)),
        Route("/run", live(run)),
        Route("/change", live(change)),
        Route("/transcript", live(transcript)),
        Route("/report", live(report)),
        Route("/act", act, methods=["POST"]),
        Route("/style.css", lambda _: Response(pages.style(), media_type="text/css")),
        Mount("/static", StaticFiles(packages=[("phasegate.dashboard", "static")])),
    ]
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token)


def _number(request: Request, name: str) -> int | None:
    text = request.query_params.get(name)
    if text is not None and not (text.isdecimal() and len(text) < 16):
        raise InvalidArgument(f"`{name}` in the address must be a whole number.")
    return None if text is None else int(text)


async def _texts(request: Request, *names: str) -> list[str]:
    try:
        data = await request.json()
    except ValueError:
        data = None
    data = {"data": "", **data} if isinstance(data, dict) else {}  # Only a state that asks for data has its box.
    if not all(isinstance(data.get(name), str) for name in names):
        raise InvalidArgument(f"An act is a JSON object with the texts {', '.join(names)}.")
    return [data[name] for name in names]


LOOPBACK = "127.0.0.1"


def serve(site: Site, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. Port 0 is any free one. `on_ready` gets the address once it takes connections."""
    token = secrets.token_urlsafe(18)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InvalidArgument(
            f"The dashboard cannot listen on port {port}: {os.strerror(error.errno or 0)}.",
            "Give another with --port, or leave --port out.",
        ) from None
    # An access log would hold the token.
    config = uvicorn.Config(
        application(site, token),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=2,
    )
    with listener:
        on_ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/")
        uvicorn.Server(config).run([listener])
