"""The `pytest` profile, against pytest itself."""

import sys

import pytest

from phasegate import Run, drive, load_machine
from phasegate.testing import FakeClock

from support import single

PASSES = "def test_it(): pass"


@pytest.mark.parametrize(
    ("files", "flags", "status", "ending"),
    [
        ({"test_it.py": "import broken"}, [], 2, ("FAILED", 11)),
        ({"conftest.py": "def pytest_collection_modifyitems(): import broken"}, [], 3, ("FAILED", 11)),
        ({"conftest.py": "import broken"}, [], 4, ("FAILED", 11)),
        ({"test_it.py": ""}, [], 5, ("HALTED", 4)),
        ({"test_it.py": f"import warnings; warnings.warn('Old.')\n{PASSES}"}, ["--max-warnings=0"], 6, ("FAILED", 11)),
    ],
)
def test_what_the_agent_broke_is_a_failure(tmp_path, files, flags, status, ending):
    if status > max(pytest.ExitCode):
        pytest.skip("This pytest has no such status.")
    for name, text in ({"broken.py": "def (", "test_it.py": PASSES} | files).items():
        (tmp_path / name).write_text(text)
    command = f"set +e; '{sys.executable}' -m pytest {' '.join(flags)}; s=$?; echo $s > status; exit $s"
    machine = load_machine(single(run=command, exit_codes="pytest", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}))
    run = drive(Run.start(machine, cwd=tmp_path, clock=FakeClock()))
    assert int((tmp_path / "status").read_text()) == status
    assert (run.state, run.exit_code) == ending
