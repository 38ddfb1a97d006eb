"""The machines that `init` writes. Those in docs/examples are made from here too."""

import json
import re
import shlex
from collections.abc import Sequence

from attrs import frozen

from phasegate.projects.project import Project
from phasegate.text.phrases import one_line


@frozen
class Agent:
    edits: str
    """The command for WORK. ALLOW marks the place for `leave`, and SESSION that for `resume`."""
    reads: str
    """The command for DONE, which has no way to change the work."""
    resume: str
    """The word before the id of a session to continue."""
    remarks: tuple[str, ...]
    allow: tuple[str, str] | None = None
    """The option that lets it run commands, if it needs one, and the form of the rule for one command."""
    exit_codes: str | None = None
    has_sandbox: bool = False

    def command(self, template: str, project: Project | None) -> str:
        session = f'${{PHASEGATE_SESSION:+{self.resume} "$PHASEGATE_SESSION"}}'
        marks = {"ALLOW": self.leave(project) if project else "", "SESSION": session}
        return " ".join(filter(None, (marks.get(word, word) for word in template.split())))

    def leave(self, project: Project) -> str:
        """The options that let it run the project's tests and add a dependency."""
        if self.has_sandbox:
            network = ["-c sandbox_workspace_write.network_access=true"] if project.adding else []
            return " ".join([*network, *(f"--add-dir {folder}" for folder in project.writes)])
        if not self.allow:
            return ""
        option, rule = self.allow
        # A rule is for any further arguments, since the agent will choose its own.
        tests = re.sub(r" (-q|\./.*)$", "", project.tests)
        return f"{option} {shlex.quote(','.join(map(rule.format, (tests, *project.adding))))}"

    def remark_on_leave(self, project: Project | None) -> list[str]:
        adds = project and project.adding
        if self.has_sandbox:
            reach = "that has the network and the package caches, to add a dependency" if adds else "with no network"
            return [f"It may edit files and run the tests, in a sandbox {reach}."]
        if not self.allow:
            return []
        if not project:
            return [f"It may edit files. To let it run your tests, add: {self.leave(Project('make test'))}"]
        may = ", run the tests and add a dependency" if adds else " and run the tests"
        return [f"It may edit files{may}. Allow more in the same way."]


_NO_COST = "It reports tokens and no cost, so `limits.cost` cannot stop it."
_PROTECT = "protect: [phasegate.yaml]  # add test_*.py, and the agent cannot edit the tests that are there"
_KEEP = "keep_tests: true  # the old tests are run against the new code"
_CAN_KEEP = (
    "# To catch a removed or skipped test, have it write JUnit XML to $PHASEGATE_JUNIT, and add `keep_tests: true`."
)
# opencode's `plan` agent has no tool for edits, but it has a shell, and subagents that do.
_NO_EDITS = """OPENCODE_PERMISSION='{"edit":"deny","bash":"deny","task":"deny"}'"""
_OPENCODE = "opencode run --format json --title phasegate --print-logs --log-level ERROR"

AGENTS = {
    "claude": Agent(
        "claude -p --permission-mode acceptEdits ALLOW --output-format stream-json --verbose SESSION",
        "claude -p --tools Read,Grep,Glob --strict-mcp-config --output-format stream-json --verbose SESSION",
        "--resume",
        (),
        ("--allowedTools", "Bash({}:*)"),
    ),
    "codex": Agent(
        "codex exec --json --sandbox workspace-write ALLOW SESSION -",
        "codex exec --json --sandbox read-only SESSION -",
        "resume",
        (f"It wants a git repository. {_NO_COST}",),
        has_sandbox=True,
    ),
    "gemini": Agent(
        "gemini --approval-mode auto_edit ALLOW --skip-trust --output-format stream-json SESSION",
        "gemini --approval-mode default --skip-trust --output-format stream-json SESSION",
        "--resume",
        (f"--skip-trust trusts this folder. {_NO_COST}",),
        ("--allowed-tools", "run_shell_command({})"),
        "{1: retry, 41: MISSING, 53: TIMEOUT}  # 41: not signed in; 53: its turn limit",
    ),
    "opencode": Agent(
        f"{_OPENCODE} SESSION",
        f"{_NO_EDITS} {_OPENCODE} --agent plan SESSION",
        "--session",
        (
            "It may edit files and run the tests or any other command, unless `permission` in opencode.json says no.",
            "--print-logs lets phasegate see when it is only waiting for a usage limit to end.",
        ),
    ),
}


def starter(
    name: str, agent: str | None, project: Project | None, *, watch: bool = False, backlog: Sequence[str] = ()
) -> str:
    """`watch` adds the keys that judge the work itself."""
    tests = project.tests if project else None
    reporting = project.reporting if project and watch else None
    test = ["manual: true  # or the command that runs your tests, as in `run: make test`"]
    if tests:
        test = [f"run: {_scalar(reporting or tests)}", *(["exit_codes: pytest"] if "pytest" in tests else [])]
    if agent == "adw":
        init, work, done = (_phase(phase) for phase in ("plan", "build", "review"))
        init.insert(0, "# Point these at your own phase scripts, and start with --input issue=NUMBER.")
    elif agent:
        tool = AGENTS[agent]
        codes = [f"exit_codes: {tool.exit_codes}"] if tool.exit_codes else []
        init = [f"run: command -v {agent}", "exit_codes: {1: MISSING}"]
        work = [f"# {remark}" for remark in (*tool.remark_on_leave(project), *tool.remarks)]
        work += [f"agent: {_scalar(tool.command(tool.edits, project))}", *codes]
        work += [f"instructions: {_scalar(_instructions(project))}", "timeout: 30m"]
        work += ["verify_deliverables: true  # a SUCCESS must name the files that it wrote"]
        done = [f"agent: {_scalar(tool.command(tool.reads, project))}", *codes, "timeout: 10m"]
    else:
        init = ['run: "true"  # or what must hold before work starts, as in `git diff --quiet`']
        work = ["manual: true  # or a program that reads a prompt and prints a report, as in `agent: ./my-agent`"]
        done = ['manual: true  # or a program that reviews the work, or `run: "true"` for no review']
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
        *(_limits(100 if backlog else 20) if agent in ("claude", "opencode") else []),
        *([_PROTECT] if watch else []),
        *backlog,
        "states:",
    ]
    for state, keys in (("INIT", init), ("WORK", work), ("TEST", test), ("DONE", done)):
        lines += [f"  {state}:", *(f"    {key}" for key in keys)]
    return "\n".join(lines) + "\n"


def _instructions(project: Project | None) -> str:
    """They name the commands, since an agent that must guess them will try ones that it has no leave for."""
    sentences = ["Make the smallest change that does the task."]
    if project:
        sentences += [f"Run the tests with `{project.tests}`."]
        sentences += [
            f"If you need a new dependency, use `{add}`, and see that it is declared." for add in project.adding[:1]
        ]
    return " ".join(sentences)


def _limits(whole_run: int) -> list[str]:
    return [
        "limits:  # in US dollars",
        "  task_cost: 10  # for each task, which then halts",
        f"  cost: {whole_run}  # for the whole run",
    ]


def _scalar(text: str) -> str:
    """The text as a YAML value, quoted only if it has to be."""
    is_plain = re.match(r"[\w.(/]", text) and not re.search(r": | #|:$", text) and text.isprintable()
    return text if is_plain else json.dumps(text)


def backlog_lines(project: Project | None, hook: str | None) -> list[str]:
    """`hook` is the command of the repository's pre-commit hook."""
    offer = ["    # No hook runs. To have your pre-commit hook's checks, add this. It will find no staged files."]
    return [
        "backlog:  # each task has a clone of its own, and lands as one commit on the branch phasegate/RUN",
        "  verify:  # every commit passes these, on a clean checkout"
        if project
        else "  verify: []  # fill in: what every commit must pass, on a clean checkout",
        # It is TEST's command to the letter, so that a landing's report serves as the next tasks' baseline.
        *([f"    - {_scalar(project.reporting or project.tests)}"] if project else []),
        *([*offer, f"    # - {_scalar(hook)}"] if hook else []),
        f"  setup: {_scalar(project.setup)}  # for each clone; must be safe to repeat"
        if project and project.setup
        else "  # setup: make deps  # for each clone; must be safe to repeat",
        "  # copy: [.env]  # files that git ignores, and that a clone needs",
        "  jobs: 3  # tasks at work at once",
        "  keep_going: true  # a task that stops is set aside, and the others go on",
        "  tick: true  # a task's commit ticks its box in the tasks file",
    ]


def _phase(phase: str) -> list[str]:
    return [f'run: uv run adws/adw_{phase}.py "$PHASEGATE_INPUT_ISSUE" "$PHASEGATE_RUN"', "exit_codes: adw"]
