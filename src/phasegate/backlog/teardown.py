"""Run the backlog's `teardown` in a clone that is about to be removed. If it fails, that is only a warning."""

import logging
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from phasegate.definition.machine import Command, Machine
from phasegate.execution.host import Place
from phasegate.execution.masking import secrets_of
from phasegate.execution.shell import argv_of
from phasegate.execution.stream_masking import StreamMasker
from phasegate.system.groups import MARKS
from phasegate.system.process import Sink, run_process

log = logging.getLogger("phasegate")

_TIME_LIMIT = 300.0


def tear_down(
    clone: Place, command: Command, machine: Machine, root_id: str, known: Mapping[str, str], path: Path
) -> None:
    """It belongs to no step, so neither a cancel nor the end of an attempt cuts it short. `path` is its log.

    `known` are the secrets that the run was started with.
    """
    try:
        with path.open("ab", buffering=0) as file, tempfile.TemporaryDirectory() as scratch:

            def sink() -> Sink:
                masker = StreamMasker(secrets_of(machine, clone.copied_settings(), known))

                def write(chunk: bytes) -> None:
                    file.write(masker.feed(chunk))

                return write

            file.write(os.fsencode(f"In {clone.top}:\n"))
            marks = f"{os.environ.get(MARKS, '')} {Path(scratch).name}".strip()
            own = {"PWD": str(clone.cwd), "PHASEGATE_ROOT": root_id, MARKS: marks}
            sinks = sink(), sink()
            status = run_process(
                argv_of(command, machine),
                cwd=clone.cwd,
                env=clone.environment(dict(os.environ)) | own,
                stdin=None,
                limit=_TIME_LIMIT,
                sinks=sinks,
                watch=lambda: None,
                record=Path(scratch, "process"),
            )
            for each in sinks:
                each(b"")
    except OSError as error:
        log.warning("The backlog's `teardown` could not be run in %s: %s.", clone.top, error)
    else:
        if status != 0:
            log.warning("The backlog's `teardown` failed in %s. Its output is in %s.", clone.top, path)
