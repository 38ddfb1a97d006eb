"""The files and variables of one attempt's commands, and its log."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from attrs import frozen

from phasegate.contract.arguments import input_variable
from phasegate.contract.profiles import CLOSED_PIPE
from phasegate.contract.step import Step
from phasegate.definition.machine import Command, shown
from phasegate.evidence.cases import BadReport, Case, failing
from phasegate.execution.checkpoint_file import CHECKPOINT_FILE, read_checkpoint, write_checkpoint
from phasegate.execution.context import Context
from phasegate.execution.shell import argv_of
from phasegate.execution.shelter import shelter
from phasegate.execution.stream_masking import StreamMasker
from phasegate.storage.advice import storage_error
from phasegate.storage.folder import log_name, prompt_beside
from phasegate.system.child import LOST, native
from phasegate.system.groups import MARKS
from phasegate.system.output import Output
from phasegate.system.process import Sink, Watch, run_process
from phasegate.text.json_data import dumps
from phasegate.text.phrases import duration, one_line

VARIABLE_BYTES = 32 * 1024
_ANY_INPUT = input_variable("")

_STEP, _PROMPT, _SCHEMA, _OUTCOME = "step.json", "prompt.md", "schema.json", "outcome.json"
PROCESS_FILE, DRIVEN_SUFFIX = "process", ".attempt"
_FILES = {
    "PHASEGATE_STEP": _STEP,
    "PHASEGATE_PROMPT": _PROMPT,
    "PHASEGATE_SCHEMA": _SCHEMA,
    "PHASEGATE_OUTCOME": _OUTCOME,
    "PHASEGATE_CHECKPOINT": CHECKPOINT_FILE,
}


@frozen
class Ended:
    """How a command ended."""

    command: str
    status: int | None
    """The exit status, or None if the command was ended at its time limit."""
    seconds: float
    output: str
    failing: str = ""
    """The failures in a red check's test report. Some runners print nothing once they write one."""

    def headline(self) -> str:
        if self.status is None:
            return f"`{self.command}` was ended at its time limit, after {duration(self.seconds)}."
        if self.status == LOST:
            return f"`{self.command}` ended, and its exit status was lost, as when the host program handles SIGCHLD."
        if self.status == CLOSED_PIPE:
            return (
                f"`{self.command}` exited {CLOSED_PIPE}: a pipe's reader, such as `head` or `grep -q`, closed it "
                "before its writer had finished. Use a reader that takes all its input, such as `tail`, "
                "or put `|| true` on a writer that never ends, as in `{ writer || true; } | head`."
            )
        how = f"was killed by signal {-self.status}" if self.status < 0 else f"exited {self.status}"
        return f"`{self.command}` {how} after {duration(self.seconds)}."

    def issues(self) -> list[str]:
        return [*filter(None, (self.failing, self.output))] or ["It printed nothing."]

    def account(self) -> str:
        return "\n".join(filter(None, (self.headline(), self.failing, self.output))).strip()


class Workspace:
    """A private folder that lasts as long as the attempt. With a store, the log outlasts it."""

    def __init__(self, context: Context, step: Step | None, watch: Watch, log: str | None = None) -> None:
        """Some commands, such as `on_stop`, belong to no step. `log` names a log other than the attempt's."""
        self._cases: list[Case] | None = None
        self.context, self.step, self._watch = context, step, watch
        self.state = context.machine.states[step.state] if step else None
        self.cwd = Path(context.cwd, native((self.state and self.state.cwd) or ""))
        self.log_name = (log or log_name(context.position)) if context.folder else None
        # Only a driver's attempt can be left over. Someone else's check is none of the next driver's business.
        is_driven = step and context.folder and context.host.is_driver
        self._suffix = context.workspace_suffix or (DRIVEN_SUFFIX if is_driven else "")
        with self._writing():
            logs = context.folder.make_logs() if context.folder else None
            shelter(context.store_folder)
            self.folder = Path(tempfile.mkdtemp(self._suffix, f"{context.position.step}-", logs))
            self._log = (logs / self.log_name if logs and self.log_name else Path(os.devnull)).open("ab", buffering=0)
            self.prompt, self.outcome = self.folder / _PROMPT, self.folder / _OUTCOME
            self.junit = self.folder / "junit.xml"
            if step:
                data = step.to_dict()
                for name, text in {_STEP: dumps(data), _PROMPT: data["prompt"], _SCHEMA: dumps(step.schema)}.items():
                    (self.folder / name).write_bytes(text.encode(errors="replace"))
                write_checkpoint(context, self.folder, step.checkpoint or "")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._watch()  # This raises the better error if the store was deleted along with the folder.
            folder = self.context.folder
            raise storage_error(folder.logs if folder else Path(tempfile.gettempdir()), error) from error

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_bytes(text.encode(errors="replace"))
        return self.folder / name

    def record_prompt(self) -> None:
        """Keep the prompt, masked, beside the log. An attempt that is started again adds to both."""
        if self.context.folder and self.log_name:
            with self._writing(), prompt_beside(self.context.folder.logs / self.log_name).open("ab") as kept:
                again = "\n\n[The attempt was cut off, and started again with this prompt.]\n\n" if kept.tell() else ""
                kept.write((again + self.context.secrets.text(self.prompt.read_bytes().decode())).encode())

    def spool(self) -> IO[bytes]:
        """A file with no name for an agent's reply, which is not masked until it has been verified."""
        with self._writing():
            return tempfile.TemporaryFile(dir=self.folder)

    def execute(self, command: Command, limit: float, *, stdin: Path | None = None, spool: Sink | None = None) -> Ended:
        """Run a command to its end. Its standard output also goes to `spool`.

        One that is given `stdin` is an agent or a hook. Any other is a check, whose exit status is its verdict.
        """
        text, output, began = _in_one_line(self.context.secrets.text(shown(command))), Output(), time.monotonic()
        sinks = self._sink(output, spool), self._sink(output, None)
        with self._writing():
            self._put(f"$ {text}\n".encode())
            status = run_process(
                argv_of(command, self.context.machine, is_check=stdin is None),
                cwd=self.cwd,
                env=self._environment(),
                stdin=stdin,
                limit=limit,
                sinks=sinks,
                watch=self._watch,
                record=self.folder / PROCESS_FILE,
            )
            for sink in sinks:
                sink(b"")
            self._put(b"")
        self._cases, seconds = None, time.monotonic() - began
        red = failing(self.cases()) if status and stdin is None and self.junit.exists() else ""
        return Ended(text, status, seconds, output.useful(), self.context.secrets.text(red))

    def report(self) -> list[Case]:
        """The tests in the report that the last command wrote, which is read once. Raises `BadReport`."""
        from phasegate.evidence.junit import read_report  # Most commands write none, and need no parser loaded.

        if self._cases is None:
            self._cases = read_report(self.junit)
        return self._cases

    def cases(self) -> list[Case]:
        """The same, but empty if there is no report that can be read."""
        with suppress(BadReport):
            return self.report()
        return []

    def _sink(self, output: Output, spool: Sink | None) -> Sink:
        masker = StreamMasker(self.context.secrets)

        def sink(chunk: bytes) -> None:
            if spool:
                spool(chunk)
            masked = masker.feed(chunk)
            output.add(masked)
            if masked:
                self._put(masked)

        return sink

    def _put(self, chunk: bytes) -> None:
        if self.context.host.echo:
            self.context.host.echo.output(self.context.run.id, chunk)
        while chunk:
            chunk = chunk[self._log.write(chunk) :]

    def _environment(self) -> Mapping[str, str]:
        position, step = self.context.position, self.step
        texts = {"PHASEGATE_RUN": position.run_id, "PHASEGATE_STATE": step.state if step else position.state}
        texts |= {"PHASEGATE_ROOT": self.context.tree.root_id}
        if step:
            texts |= {"PHASEGATE_STEP_ID": step.id, "PHASEGATE_ATTEMPT": str(step.attempt)}
            texts |= {"PHASEGATE_TASK": step.task or "", "PHASEGATE_SESSION": step.session or ""}
            texts |= {"PHASEGATE_ITEM": "" if step.item is None else _as_text(step.item)}
        for name, value in self.context.assignment.inputs.items():
            texts[input_variable(name)] = _as_text(value)
        # A run inside another run's command must not see that run's inputs.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_ANY_INPUT)}
        inherited.pop("CLAUDECODE", None)  # Claude Code refuses to start where this says that it is inside itself.
        if clone := self.context.clone:
            inherited = clone.environment(inherited)
        is_check = self.state.kind == "run" if self.state else clone  # With no step, only checks run in a clone.
        return {
            **inherited,
            "PWD": str(self.cwd),
            MARKS: f"{inherited.get(MARKS, '')} {self.folder.name}".strip(),
            **(self.state.env if self.state else {}),
            **{name: _variable(text) for name, text in texts.items()},
            **{name: f"{self.folder}{os.sep}{file}" for name, file in _FILES.items() if step},
            **({"PHASEGATE_JUNIT": str(self.junit)} if is_check else {}),
        }

    def new_checkpoint(self, *, may_copy: bool = True) -> str | None:
        text = read_checkpoint(self.context, self.folder, may_copy=may_copy)
        return None if self.step and text == self.step.checkpoint else text

    def close(self, *, keep: bool = False) -> None:
        self._log.close()
        if not (keep and self._suffix):
            shutil.rmtree(self.folder, ignore_errors=True)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else dumps(value)


def _variable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace")[:VARIABLE_BYTES].decode(errors="ignore")


def _in_one_line(command: str) -> str:
    """With a mark between its lines, so that two commands do not read as one."""
    return one_line(" ⏎ ".join(filter(str.strip, command.replace("\\\n", " ").splitlines())), 300)
