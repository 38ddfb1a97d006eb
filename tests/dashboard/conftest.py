import json
import subprocess

import pytest

from support import CLI


@pytest.fixture
def dashboard(here):
    """Start `phasegate ui` in the working directory, and give its address. It must raise nothing."""
    command = [*CLI, "ui", "--no-open", "--json", "--by", "A reviewer"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
        assert "Traceback" not in server.stdout.read()


@pytest.fixture
def visit(browser, dashboard):
    """Open one of the dashboard's pages. It must log nothing, and ask for nothing from anywhere else."""
    contexts, noise = [], []

    def opened(path="", width=1200, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        tab = contexts[-1].new_page()
        tab.set_default_timeout(60_000)
        for event in ("console", "pageerror"):
            tab.on(event, lambda what: noise.append(str(what)))
        tab.on("request", lambda request: request.url.startswith(dashboard) or noise.append(request.url))
        tab.goto(dashboard + path)
        return tab

    yield opened
    for context in contexts:
        context.close()
    assert noise == []
