"""A stopped run for GitHub Actions: an error annotation and a step summary."""

import errno
import html

from phasegate.contract.sizes import MIB
from phasegate.runtime.run import Run
from phasegate.text.phrases import clip, printable
from phasegate.views import terminal
from phasegate.views.advice import Commands


def annotation(run: Run) -> str | None:
    if (error := run.error) is None:
        return None
    title = _escape(f"phasegate: {run.state} ({error.error_code})").replace(":", "%3A").replace(",", "%2C")
    return f"::error title={title}::{_escape(clip(error.message, 3_000))}%0A{_escape(error.recovery or '')}"


def _escape(text: str) -> str:
    return printable(text).replace("##[", "## [").replace("%", "%25").replace("\n", "%0A")


def step_summary(run: Run, commands: Commands, used: int) -> str:
    """Markdown to add to a summary of `used` bytes. Inside `pre`, nothing that an agent wrote is read as markup."""
    # GitHub drops a step's whole summary past 1 MiB. A character takes at most five bytes, so half the room stays free.
    if (characters := (MIB - used) // 10) < 100:
        raise OSError(errno.EFBIG, "it has reached GitHub's limit of 1 MiB")
    text = clip(printable("\n".join(terminal.status(run, commands))), characters)
    return f"### phasegate: {run.state}\n\n<pre>\n{html.escape(text, quote=False)}\n</pre>\n\n"
