"""A demo on Temporal: a development server, two workers and one run, in a scratch copy of a small buggy project."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from dev_server import DevServer

DEMO = Path(__file__).with_name("shop")


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The demo's commands find the same Python and tools as this script.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory() as scratch, DevServer(scratch) as server:
        folder = shutil.copytree(DEMO, Path(scratch, "demo"))
        workers = [server.worker("phasegate.yaml", cwd=folder).pid for _ in range(2)]
        print(f"Temporal is at {server.address}, and the workers are processes {workers[0]} and {workers[1]}.")
        command = ["phasegate", "run", "--tasks-file", "tasks.md", "--temporal", server.address]
        print("$", *command, flush=True)
        return subprocess.run([sys.executable, "-m", *command], cwd=folder).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
