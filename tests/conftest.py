import os
import shutil
import signal
import subprocess

import pytest
from hypothesis import HealthCheck, settings

import phasegate
from phasegate.testing import FakeClock

import postgres_server
from support import CLI

# Set before any framework is imported, and inherited by the examples: nothing is traced or sent anywhere.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING_V2="false",
    PYDANTIC_AI_NO_BANNER="1",
)

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# A suite that is started in the background ignores these, and so would each process that a test sends them to.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_a_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_a_skip((yield))


def _refuse_a_skip(report):
    """CI installs all that the tests need, so there a skip means that something went untested."""
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _no_clone_in_the_real_home(tmp_path_factory):
    """For the fixtures that outlast a test. Each test has a folder of its own."""
    os.environ["PHASEGATE_WORK"] = str(tmp_path_factory.mktemp("work"))


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, _no_clone_in_the_real_home):
    """The suite behaves the same inside a phasegate run and under GitHub Actions."""
    work = f"{os.environ['PHASEGATE_WORK']}/{os.urandom(4).hex()}"
    for name in list(os.environ):
        if name.startswith(("PHASEGATE_", "GITHUB_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PHASEGATE_WORK", work)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def store(here):
    """The store that the CLI also uses by default."""
    with phasegate.Store(here / ".phasegate" / "runs.db") as opened:
        yield opened


@pytest.fixture(scope="session")
def _postgres_server():
    with postgres_server.running() as server:
        yield server


@pytest.fixture
def postgres(_postgres_server, tmp_path_factory, monkeypatch):
    """The tests' own server, with no store in it yet."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setattr("phasegate.system.passwords._withheld", frozenset())
    _postgres_server.sql("DROP SCHEMA IF EXISTS phasegate CASCADE")
    return _postgres_server


@pytest.fixture
def postgres_store(postgres, here):
    with phasegate.Store(postgres.url()) as opened:
        yield opened


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def background(here):
    """Start `phasegate` and leave it running. Its output is in the file `out`."""
    started = []

    def start(*arguments, env=None):
        with (here / "out").open("w") as out:
            environment = os.environ | (env or {})
            started.append(subprocess.Popen([*CLI, *arguments], env=environment, stdout=out, stderr=out))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.wait()


# Not for the whole session: while playwright is open, its event loop is running in this thread.
@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)
