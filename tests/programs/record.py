"""Record what the real programs print against the mock: `python tests/programs/record.py [PROGRAM...]`.

The recordings in recorded/ let the quick tests cover what is too slow to run every time. Renew them with the pins.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

from programs.isolation import COPIES, HERE, Isolation
from programs.moves import BAD_KEY, DAILY_QUOTA, google_refusal, refusal, usage_limit

from support import sample

REPORT = json.dumps(sample("SUCCESS"))
WORK = [{"say": "I will add the file.", "edit": ["export.py", "ROWS = []\n"]}, {"say": REPORT}]
GONE = "019aaaaa-0000-7000-8000-000000000000"
HOURS = 3600

COMMANDS = {
    "codex": "codex exec --json --sandbox workspace-write {} -",
    "gemini": "gemini --approval-mode auto_edit --skip-trust --output-format stream-json {}",
    "opencode": "opencode run --format json --title phasegate --print-logs --log-level ERROR {}",
}


def scenes(program, now):
    """Each scene's name, its command, and the mock's moves."""
    command = COMMANDS[program].format("")
    cut_off = f"{shutil.which('timeout')} 40 {command}"
    yield "work", command, WORK
    yield "bad key", command, [BAD_KEY[program]]
    if program == "codex":
        yield "usage limit", command, [usage_limit(program, now, 3 * HOURS)]
        yield "usage limit of days", command, [usage_limit(program, now, 72 * HOURS)]
        yield "usage limit with no time", command, [refusal(429, type="usage_limit_reached")]
        yield "rate limit", command, [refusal(429, message="Slow down.")]
        yield "no credit", command, [refusal(429, type="insufficient_quota", code="insufficient_quota")]
        yield "bad request", command, [refusal(400, type="invalid_request_error", message="No such model.")]
        yield "server error", command, [refusal(500, message="Oops.")]
        yield "too long", command, [refusal(400, code="context_length_exceeded", message="Too long.")]
        yield "no key", f"env -u MOCK_API_KEY {command}", WORK
        yield "no repository", f"cd ../tmp && {command}", WORK
        yield "session gone", COMMANDS[program].format(f"resume {GONE}"), WORK
    elif program == "gemini":
        too_long = "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."
        yield "signed out", command, [google_refusal(401, "Request had invalid authentication credentials.")]
        yield "usage limit", command, [usage_limit(program, now, 3 * HOURS)]
        yield "usage limit with no time", command, [DAILY_QUOTA]
        yield "too long", command, [google_refusal(400, too_long)]
        yield "cut stream", command, [{"say": REPORT[:22], "cut": True}, {"say": REPORT}]
        yield "no key", f"env -u GEMINI_API_KEY {command}", WORK
        yield "session gone", COMMANDS[program].format(f"--resume {GONE}"), WORK
    else:
        # It tries six times by itself, and sits out each wait that is asked for.
        yield "usage limit", command, [*[usage_limit(program, now, 1)] * 5, usage_limit(program, now, 3 * HOURS)]
        yield "usage limit sat out", cut_off, [usage_limit(program, now, 3 * HOURS)]
        yield "session gone", COMMANDS[program].format("--session ses_gone"), WORK


def record(program):
    now, recordings = int(time.time()), {}
    with tempfile.TemporaryDirectory() as folder:
        isolation = Isolation(Path(folder), program)
        for name, command, moves in scenes(program, now):
            ended = isolation.run(["sh", "-c", command], *moves, stdin="Add the export.")
            # A stack trace has only the paths of the computer that it was made on.
            errors = "".join(line for line in ended.stderr.splitlines(True) if not line.lstrip().startswith("at "))
            printed = {"stdout": ended.stdout.replace(folder, ""), "stderr": errors.replace(folder, "")}
            recordings[name] = {"at": now, "status": ended.returncode} | printed
    header = f"# What {program} printed against the mock model server, in UTC. Written by ../record.py.\n"
    text = yaml.dump(recordings, Dumper=_Blocks, sort_keys=False, allow_unicode=True, width=10**6)
    (HERE / "recorded" / f"{program}.yaml").write_text(header + text)


class _Blocks(yaml.SafeDumper):
    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


if __name__ == "__main__":
    for name in sys.argv[1:] or COPIES:
        record(name)
