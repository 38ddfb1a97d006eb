import pytest

from phasegate import Store
from phasegate.runtime.replay import replay

from backlogs import NO_SETTINGS
from repositories import repository


@pytest.fixture(autouse=True)
def _no_git_settings(monkeypatch):
    for name, value in NO_SETTINGS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository with one commit, which is also the working directory."""
    folder = repository(tmp_path / "project", {"list.txt": "one\ntwo\n", ".gitignore": ".env\nbuild/\n"})
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def store(project):
    """The store that the CLI also uses by default. Whatever a test leaves in it must replay."""
    with Store(project / ".phasegate" / "runs.db") as opened:
        yield opened
        assert not any(replay(opened, run.id).finding for run in opened.runs())
