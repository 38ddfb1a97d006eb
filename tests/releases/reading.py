"""The commands that only read, run in this process, since starting Python for each would take most of the time."""

import gc
import io
import json
import runpy
import signal
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest


def output(*arguments):
    """What `python -m phasegate` prints. It must exit 0."""
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    try:
        with (
            patch("sys.argv", ["phasegate", *arguments]),
            redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as printed,
            pytest.raises(SystemExit) as ended,
        ):
            runpy.run_module("phasegate", run_name="__main__")
    finally:
        # The command line takes the process for its own.
        gc.unfreeze()
        for number, handler in handlers.items():
            if signal.getsignal(number) != handler:
                signal.signal(number, handler)
    printed.seek(0)
    text = printed.read()
    assert ended.value.code == 0, text
    return text


def log(run_id, *options):
    return [json.loads(line) for line in output("log", run_id, "--json", *options).splitlines()]
