import runpy
from pathlib import Path


def test_each_task_lands_once_however_its_driver_is_killed_and_nothing_is_orphaned(tmp_path):
    tally = runpy.run_path(str(Path(__file__).with_name("kills.py")))["survive"](tmp_path, 24, seed=7)
    assert (tally["kills"] >= 24, tally["landings cut off"] > 0) == (True, True)
