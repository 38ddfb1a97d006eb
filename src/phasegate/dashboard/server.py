"""Serve the dashboard on loopback."""

import os
import secrets
import socket
from collections.abc import Callable

import uvicorn

from phasegate.contract.exceptions import InvalidArgument
from phasegate.dashboard.routes import application
from phasegate.dashboard.site import Site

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
