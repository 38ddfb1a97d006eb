import json
import subprocess
import sys

import phasegate

from support import cli, sample

WITHOUT_POSIX = """
import os, sys
import subprocess, shutil, tempfile  # these choose by platform themselves
sys.modules.update(dict.fromkeys(["fcntl", "termios", "pwd", "grp", "resource", "pty", "tty"]))
del os.killpg, os.getpgid, os.setsid, os.fork
import phasegate, phasegate.cli, phasegate.testing
with phasegate.Store("runs.db") as store:
    run = phasegate.Run.start(phasegate.load_machine("standard"), store=store)
    print(phasegate.drive(run, dict.fromkeys(run.machine.states, lambda step: phasegate.testing.success())).state)
"""


def test_the_library_works_without_posix_only_modules(here):
    assert subprocess.check_output([sys.executable, "-c", WITHOUT_POSIX], text=True) == "COMPLETED\n"


def test_a_cold_report_imports_nothing_heavy(here):
    cli("start", "standard")
    result = cli("report", "last", stdin=json.dumps(sample("SUCCESS")), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, "sqlite3" in imported) == (0, True)
    assert not imported & {"yaml", "rich", "jinja2", "asyncio", "psutil", "phasegate.adapters"}
    assert not imported & {"phasegate.workflow.workflow", "phasegate.service"}


def test_the_names_that_are_imported_on_first_use_are_listed_and_no_others_are_found():
    assert {"Workflow", "worker"} <= set(dir(phasegate))
    assert not hasattr(phasegate, "compiled")
