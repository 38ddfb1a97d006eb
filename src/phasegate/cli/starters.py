"""The machines that `init` writes. Those in docs/examples are made from here too."""

import json
from collections.abc import Sequence

from attrs import frozen

from phasegate.text.phrases import one_line


@frozen
class Agent:
    edits: str
    """The command for WORK. ALLOW marks the place for `allow_tests`, and SESSION that for `resume`."""
    reads: str
    """The command for DONE, which must not change the work."""
    resume: str
    """The word before the id of a session to continue."""
    remarks: tuple[str, ...]
    allow_tests: str | None = None
    """The option that lets it run a command, if it needs one."""
    exit_codes: str | None = None

    def command(self, template: str, tests: str | None) -> str:
        # The leave is for any arguments, since the agent will choose its own.
        allow = self.allow_tests.format(tests.removesuffix(" -q")) if self.allow_tests and tests else ""
        marks = {"ALLOW": allow, "SESSION": f'${{PHASEGATE_SESSION:+{self.resume} "$PHASEGATE_SESSION"}}'}
        return " ".join(filter(None, (marks.get(word, word) for word in template.split())))

    def remark_on_tests(self, tests: str | None) -> list[str]:
        if self.allow_tests and not tests:
            return [f"It may edit files. To let it run your tests, add: {self.allow_tests.format('make test')}"]
        return ["It may edit files and run the tests. Allow more in the same way."] if self.allow_tests else []


_NO_COST = "It reports tokens and no cost, so `limits.cost` cannot stop it."
_PROTECT = "protect: [phasegate.yaml]  # add test_*.py, and the agent cannot edit the tests that are there"
_KEEP = "keep_tests: true  # a test that ran before the task must still run"
_CAN_KEEP = (
    "# To catch a removed or skipped test, have it write JUnit XML to $PHASEGATE_JUNIT, and add `keep_tests: true`."
)
_OPENCODE = "opencode run --format json --title phasegate --print-logs --log-level ERROR"

AGENTS = {
    "claude": Agent(
        "claude -p --permission-mode acceptEdits ALLOW --output-format stream-json --verbose SESSION",
        "claude -p --output-format stream-json --verbose SESSION",
        "--resume",
        (),
        "--allowedTools 'Bash({}:*)'",
    ),
    "codex": Agent(
        "codex exec --json --sandbox workspace-write SESSION -",
        "codex exec --json --sandbox read-only SESSION -",
        "resume",
        ("It may edit files and run the tests, in a sandbox with no network. It wants a git repository.", _NO_COST),
    ),
    "gemini": Agent(
        "gemini --approval-mode auto_edit ALLOW --skip-trust --output-format stream-json SESSION",
        "gemini --skip-trust --output-format stream-json SESSION",
        "--resume",
        (f"--skip-trust trusts this folder. {_NO_COST}",),
        "--allowed-tools 'run_shell_command({})'",
        "{1: retry, 41: MISSING, 53: TIMEOUT}  # 41: not signed in; 53: its turn limit",
    ),
    "opencode": Agent(
        f"{_OPENCODE} SESSION",
        f"{_OPENCODE} --agent plan SESSION",
        "--session",
        (
            "It may edit files and run the tests or any other command, unless `permission` in opencode.json says no.",
            "--print-logs lets phasegate see when it is only waiting for a usage limit to end.",
        ),
    ),
}


def starter(
    name: str,
    agent: str | None,
    tests: str | None,
    *,
    watch: bool = False,
    reporting: str | None = None,
    backlog: Sequence[str] = (),
) -> str:
    """`watch` adds the keys that judge the work itself. `reporting` is a form of `tests` that writes JUnit XML."""
    test = ["manual: true  # or the command that runs your tests, as in `run: make test`"]
    if tests:
        test = [f"run: {reporting or tests}", *(["exit_codes: pytest"] if "pytest" in tests else [])]
    if agent == "adw":
        init, work, done = (_phase(phase) for phase in ("plan", "build", "review"))
        init.insert(0, "# Point these at your own phase scripts, and start with --input issue=NUMBER.")
    elif agent:
        tool = AGENTS[agent]
        codes = [f"exit_codes: {tool.exit_codes}"] if tool.exit_codes else []
        init = [f"run: command -v {agent}", "exit_codes: {1: MISSING}"]
        work = [f"# {remark}" for remark in (*tool.remark_on_tests(tests), *tool.remarks)]
        work += [f"agent: {tool.command(tool.edits, tests)}", *codes]
        work += ["instructions: Make the smallest change that does the task.", "timeout: 30m"]
        work += ["verify_deliverables: true  # a SUCCESS must name files that exist"]
        done = [f"agent: {tool.command(tool.reads, tests)}", *codes, "timeout: 10m"]
    else:
        init = ['run: "true"  # or what must hold before work starts, as in `git diff --quiet`']
        work = ["manual: true  # or a program that reads a prompt and prints a report, as in `agent: ./my-agent`"]
        done = ["manual: true"]
    if watch:
        work += ["must_change: true  # a SUCCESS that changed no file is overruled"]
        test += [
            "read_only: true  # whatever changes after this is tested again",
            *([_KEEP if reporting else _CAN_KEEP] if tests else []),
        ]
        done += ["read_only: true"]
    lines = [
        "# Each task goes WORK -> TEST -> DONE. A failure sends it back to WORK, and the third in a row stops the run.",
        "extends: standard",
        f"name: {json.dumps(one_line(name) or 'project', ensure_ascii=False)}",
        *(["limits:", "  cost: 20  # US dollars, then the run halts"] if agent in ("claude", "opencode") else []),
        *([_PROTECT] if watch else []),
        *backlog,
        "states:",
    ]
    for state, keys in (("INIT", init), ("WORK", work), ("TEST", test), ("DONE", done)):
        lines += [f"  {state}:", *(f"    {key}" for key in keys)]
    return "\n".join(lines) + "\n"


def backlog_lines(tests: str | None, setup: Sequence[str]) -> list[str]:
    verify = f"[{tests}]  # every commit passes these" if tests else "[]  # fill in: what every commit must pass"
    prepare = " && ".join(setup)
    return [
        "backlog:  # each task has a git worktree of its own, and lands as one commit on the branch phasegate/RUN",
        f"  verify: {verify}, on a clean checkout",
        f"  setup: {prepare}  # runs in each new worktree"
        if setup
        else "  # setup: make deps  # for each new worktree",
        "  # copy: [.env]  # files that git ignores, and that a worktree needs",
        "  jobs: 3  # tasks at work at once",
        "  keep_going: true  # a task that stops is set aside, and the others go on",
    ]


def _phase(phase: str) -> list[str]:
    return [f'run: uv run adws/adw_{phase}.py "$PHASEGATE_INPUT_ISSUE" "$PHASEGATE_RUN"', "exit_codes: adw"]
