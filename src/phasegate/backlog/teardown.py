"""Run the backlog's `teardown` in a clone that is about to be removed. If it fails, that is only a warning."""

from __future__ import annotations

import logging
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from phasegate.definition.machine import Command
from phasegate.execution.masking import StreamMasker, secrets_of
from phasegate.execution.shell import argv_of
from phasegate.system.groups import MARKS
from phasegate.system.process import Sink, run_process

if TYPE_CHECKING:
    from phasegate.backlog.clone import Clone

log = logging.getLogger("phasegate")

_TIME_LIMIT = 300.0


def tear_down(clone: Clone, command: Command) -> None:
    """It belongs to no step, so neither a cancel nor the end of an attempt cuts it short."""
    path = clone.folder / "teardown.log"
    try:
        with path.open("ab", buffering=0) as file, tempfile.TemporaryDirectory() as scratch:

            def sink() -> Sink:
                masker = StreamMasker(secrets_of(clone.machine))

                def write(chunk: bytes) -> None:
                    file.write(masker.feed(chunk))

                return write

            file.write(f"In {clone.name}:\n".encode())
            marks = f"{os.environ.get(MARKS, '')} {Path(scratch).name}".strip()
            own = {"PWD": str(clone.cwd), "PHASEGATE_ROOT": clone.root_id, MARKS: marks}
            sinks = sink(), sink()
            status = run_process(
                argv_of(command, clone.machine),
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
