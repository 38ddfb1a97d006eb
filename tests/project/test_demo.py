import subprocess
import sys

from backlogs import failing_commits, subjects
from support import ROOT


def test_the_demo_goes_as_planned_and_leaves_only_green_commits(tmp_path):
    demo = [sys.executable, ROOT / "docs" / "examples" / "run_demo.py", tmp_path / "demo"]
    ended = subprocess.run(demo, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.count("As planned")) == (0, 4), ended.stdout + ended.stderr
    assert sorted(subject.split()[0] for subject in subjects(tmp_path / "demo")) == ["T1", "T2", "T3", "T4"]
    verify = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 '{sys.executable}' -m pytest -q"
    assert failing_commits(tmp_path / "demo", verify, tmp_path / "clone") == []
