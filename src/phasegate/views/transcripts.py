"""What a step's command was given and what it printed. Both were masked as they were written beside the store."""

from pathlib import Path

from attrs import frozen

from phasegate.contract.trail import Entry
from phasegate.replies.programs.retelling import readable
from phasegate.runtime.run import Run
from phasegate.runtime.view import logs_of
from phasegate.storage.folder import prompt_beside


@frozen
class Transcript:
    log: Path

    @property
    def prompt_file(self) -> Path:
        return prompt_beside(self.log)

    def prompt(self) -> str:
        return _text(self.prompt_file)

    def raw_output(self) -> str:
        return _text(self.log)

    def output(self) -> str:
        """With an agent program's events retold in words."""
        return readable(self.raw_output())


def transcript_of(run: Run, entry: Entry) -> Transcript | None:
    """None if the entry's attempt ran no command, or if its log is not on this computer."""
    logs = logs_of(run)
    return Transcript(logs / entry.log) if logs and entry.log and (logs / entry.log).is_file() else None


def _text(file: Path) -> str:
    return file.read_bytes().decode(errors="replace") if file.is_file() else ""
