"""A child process whose exit status is the true one, whatever the host program does about SIGCHLD."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from phasegate.system.passwords import without_passwords

LOST = -1_000
"""Stands for an exit status that cannot be known. No process ends with it, so it is never read as a pass."""

_RELAY = ("/bin/sh", "-c", 'file=$1; shift; (exec "$@"); echo $? > "$file"', "sh")


class Child(subprocess.Popen[bytes]):
    """A `Popen` that does not make up a 0 when the system, or the host's own handler, has taken the status.

    Where that is to be expected, a shell stands between the two, and leaves the status in a file.
    """

    _host_takes_statuses = False

    def __init__(self, argv: Sequence[str], *, cwd: Path, env: Mapping[str, str], **options: Any) -> None:
        self._relayed: Path | None = None
        if Child._host_takes_statuses or signal.getsignal(signal.SIGCHLD) is not signal.SIG_DFL:
            handle, name = tempfile.mkstemp(prefix="phasegate-status-")
            os.close(handle)
            self._relayed, argv = Path(name), [*_RELAY, name, *argv]
        variables = {native(name): native(value) for name, value in without_passwords(env).items()}
        try:
            super().__init__([*map(native, argv)], cwd=cwd, env=variables, **options)
        except BaseException:
            if self._relayed:
                self._relayed.unlink()
            raise

    def poll(self) -> int | None:
        if self.returncode is None:
            try:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
            except ChildProcessError:
                # Python cannot see a setting that C code has made, so this may be the first sign of one.
                Child._host_takes_statuses |= self._relayed is None
                self.returncode = self._status(LOST)
            else:
                self.returncode = self._status(os.waitstatus_to_exitcode(status)) if pid else None
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        began, pause = time.monotonic(), 0.00002
        while (status := self.poll()) is None:
            if timeout is not None and time.monotonic() - began >= timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(pause := min(2 * pause, 0.02))
        return status

    def _status(self, own: int) -> int:
        if self._relayed is None:
            return own
        status = own if own < 0 else LOST
        with suppress(OSError, ValueError):
            status = int(self._relayed.read_text())
        self._relayed.unlink(missing_ok=True)
        return status


def native(text: str) -> str:
    """An argument or variable that `exec` accepts. Text that the locale cannot encode is passed as UTF-8."""
    if text.isascii():
        return text
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode(errors="surrogateescape"))
    return text
