"""Start a command in its own process group, pass its output on, and leave nothing of it running."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from io import FileIO
from pathlib import Path

from phasegate.contract.exceptions import InvalidArgument
from phasegate.system import groups
from phasegate.system.changes import POLL
from phasegate.system.child import Child, native

LINGER = 0.25
"""How long output may go on once the command itself has exited."""

Sink = Callable[[bytes], None]
Watch = Callable[[], None]
"""Called while the command runs. It raises to end it."""


def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: Path | None,
    limit: float,
    sinks: tuple[Sink, Sink],
    watch: Watch,
    record: Path,
) -> int | None:
    """The exit status, or None at the time limit. `record` is where `end_leftovers` finds the process."""
    if os.name != "posix":
        raise InvalidArgument("Commands need a POSIX system.", "Use Python handlers here, or WSL.")
    deadline = time.monotonic() + limit
    import psutil  # noqa: F401 (a signal's handler needs it whole from the moment that the command starts)

    mark, child, status = env[groups.MARKS].split()[-1], None, None
    with ExitStack() as stack:
        # Input comes from a file, so a command that never reads it blocks nothing.
        source = stack.enter_context((stdin or Path(os.devnull)).open("rb"))
        pipes = stack.enter_context(_Pipes())
        try:
            with groups.starting(), pipes.pipe_to(sinks[0], stack) as out, pipes.pipe_to(sinks[1], stack) as err:
                groups.leave_if_exiting()
                groups.running[mark] = None
                try:
                    child = Child(argv, cwd=cwd, env=env, stdin=source, stdout=out, stderr=err, start_new_session=True)
                except OSError as error:
                    if error.filename not in (cwd, native(argv[0])):
                        raise
                    sinks[1](os.fsencode(f"{error.filename}: {error.strerror}\n"))
                    return 127 if isinstance(error, FileNotFoundError) else 126
                groups.running[mark] = stack.enter_context(child).pid
            groups.write_record(record, child.pid)
            status = pipes.follow(child, deadline, watch)
        finally:
            # A command that ended by itself may have detached a process on purpose. One that is cut off may not.
            cut_off = mark if status is None else None
            groups.end(child.pid if child else None, cut_off, pipes.pump_quietly, lambda: child and child.poll())
            groups.running.pop(mark, None)
        pipes.drain()
    groups.leave_if_exiting()
    return status


class _Pipes(selectors.DefaultSelector):
    def pipe_to(self, sink: Sink, stack: ExitStack) -> FileIO:
        """A new pipe's write end. `Popen` would close its own pipes if interrupted, killing the command by SIGPIPE."""
        reader, writer = os.pipe()
        self.register(stack.enter_context(FileIO(reader)), selectors.EVENT_READ, sink)
        return FileIO(writer, "w")

    def pump(self, seconds: float) -> bool:
        ready = self.select(seconds)
        for key, _ in ready:
            if chunk := os.read(key.fd, 2**16):
                key.data(chunk)
            else:
                self.unregister(key.fileobj)
        return bool(ready)

    def pump_quietly(self, seconds: float) -> None:
        """Keep reading while the command ends, even if the log can no longer be written."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            with suppress(Exception):
                self.pump(left)

    def follow(self, child: Child, deadline: float, watch: Watch) -> int | None:
        watched = time.monotonic()
        while True:
            status = child.poll()
            # The limit comes first: a driver that was stopped cannot tell whether the command ended in time.
            if (now := time.monotonic()) >= deadline:
                return None
            if status is not None:
                break
            if now - watched >= POLL:
                watch()
                watched = now
            if self.get_map():
                self.pump(min(POLL, deadline - now))
            else:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(min(POLL, deadline - now))
        until = time.monotonic() + LINGER
        while self.get_map() and (left := until - time.monotonic()) > 0:
            self.pump(left)
        return status

    def drain(self) -> None:
        """Read what the pipes still hold, and no more: a detached process may write for ever."""
        for _ in range(32):
            if not self.pump(0):
                return
