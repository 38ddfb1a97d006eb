"""phasegate as its users install it: outside the checkout, with no extras."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT

UV = [sys.executable, "-m", "uv", "-q"]


def run(*command, cwd=None):
    return subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)


@pytest.fixture
def source(tmp_path):
    """What a clone would hold, in a repository of its own."""
    folder = tmp_path / "source"
    for name in ("src", "machines"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        assert run(*git, *words).returncode == 0
    return folder


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_installed_phasegate_can_init_and_run(how, source, tmp_path):
    requirement = f"git+{source.as_uri()}"
    if how == "wheel":
        assert run(*UV, "build", source, "-o", tmp_path / "dist").returncode == 0
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    venv, project = tmp_path / "venv", tmp_path / "project"
    assert run(*UV, "venv", "--python", sys.executable, venv).returncode == 0
    installed = run(*UV, "pip", "install", "--python", venv, "-c", ROOT / "requirements.lock", requirement)
    assert installed.returncode == 0, installed.stderr
    shutil.rmtree(source)
    project.mkdir()
    (project / "Makefile").write_text("test:\n\ttrue\n")
    report = ["report", "last", "--by", "me", "--code", "SUCCESS", "--summary", "Done.", "--check", "Looked."]
    session = [["init"], ["run", "--goal", "Try it"], report, report, ["view", "last", "-o", "run.html"], ["mcp"]]
    results = [run(venv / "bin" / "phasegate", *words, cwd=project) for words in session]
    assert [result.returncode for result in results] == [0, 8, 0, 0, 0, 1], results
    assert ("is COMPLETED" in results[3].stdout, 'pip install "mcp>=' in results[5].stderr) == (True, True)
    assert list(venv.glob("lib/*/site-packages/phasegate/py.typed"))
