"""The real Codex, Gemini CLI and opencode, each on the machine that `init` writes, against a mock model server."""

import json
import shutil
import subprocess
import sys
import time

import pytest
from programs import moves
from programs.isolation import COPIES, HERE, Isolation, lacking
from programs.mock_model import INPUT, OUTPUT, THINKING

from phasegate import Run, Store, load_machine

from repositories import write
from support import CLI, cli, sample

HOURS = 3600
EDIT = {"say": "I will add the file.", "edit": ["export.py", "ROWS = []\n"]}
REPORT = {"say": json.dumps(sample("SUCCESS", deliverables=["export.py"]))}


class Project(Isolation):
    def __init__(self, folder, program):
        super().__init__(folder, program)
        (self.project / "test_export.py").write_text("def test_it():\n    import export\n")
        assert cli("init", "--agent", program, cwd=self.project).returncode == 0
        self.store = Store(self.project / ".phasegate" / "runs.db")

    def fast_forward(self, *script):
        ended = self.run([sys.executable, HERE / "fast_forward.py", self.folder], *script)
        assert ended.returncode == 0, ended.stderr
        return Run.open(self.store, "r")


@pytest.fixture(params=COPIES)
def project(request, tmp_path):
    if reason := lacking(request.param):
        pytest.skip(reason)
    made = Project(tmp_path, request.param)
    with made.store:
        yield made


def attempts(run):
    """The entries that end an attempt at WORK."""
    return [entry for entry in run.trail if entry.source == "WORK" and (entry.fault or entry.code)]


def tokens(answers):
    return answers * INPUT, answers * (OUTPUT + THINKING)


def test_an_edit_passes_the_gates_and_the_agent_can_run_the_tests(project):
    ended = project.run([*CLI, "run", "--id", "r", "--goal", "Add the export"], EDIT, {"run": "pytest -q"}, REPORT)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    run = Run.open(project.store, "r")
    assert (run.state, run.metrics.retries) == ("COMPLETED", 0)
    assert (project.project / "export.py").read_text() == "ROWS = []\n"
    assert "Add the export" in project.requests[0]
    assert "1 passed" in project.requests[2]
    assert (run.metrics.input_tokens, run.metrics.output_tokens) == tokens(4)


def test_a_reply_with_no_report_is_asked_for_again_in_the_same_session(project):
    run = project.fast_forward(EDIT, {"say": "All done."}, REPORT)
    rejected, accepted = attempts(run)
    assert (run.state, rejected.fault.reply.strip(), accepted.code) == ("COMPLETED", "All done.", "SUCCESS")
    assert rejected.session == accepted.session is not None
    assert EDIT["say"] in project.requests[-1]
    assert (run.metrics.input_tokens, run.metrics.output_tokens) == tokens(3)


def test_a_bad_key_halts_the_run_at_once(project):
    run = project.fast_forward(moves.BAD_KEY[project.program])
    assert (run.state, run.error.error_code, len(project.requests)) == ("HALTED", "permanent-fault", 1)
    assert "API key" in run.error.message


def test_a_usage_limit_is_waited_out(project):
    now = time.time()
    # opencode tries six times by itself, and gives up only at the last.
    own_retries = [moves.usage_limit("opencode", now, 0.01)] * 5 if project.program == "opencode" else []
    run = project.fast_forward(*own_retries, moves.usage_limit(project.program, now, 3 * HOURS), EDIT, REPORT)
    limited, accepted = attempts(run)
    assert (run.state, accepted.code) == ("COMPLETED", "SUCCESS")
    assert limited.wait == pytest.approx(3 * HOURS, abs=300)


def test_a_hang_is_a_timeout_in_words_and_the_work_goes_on(project):
    run = project.fast_forward(EDIT, {"hang": True}, REPORT)
    cut_off, accepted = attempts(run)
    assert (run.state, cut_off.code, accepted.code) == ("COMPLETED", "TIMEOUT", "SUCCESS")
    assert EDIT["say"] in cut_off.outcome.last_operation
    assert '"type"' not in cut_off.outcome.last_operation
    # Gemini CLI discards its session when it is ended.
    assert cut_off.session == (None if project.program == "gemini" else accepted.session)
    assert accepted.session is not None


def command_of(project, state):
    return ["sh", "-c", load_machine(project.project / "phasegate.yaml").states[state].command]


def test_the_reviewer_can_edit_neither_with_a_tool_nor_with_a_shell(project):
    project.run(command_of(project, "DONE"), EDIT, {"run": "echo x > shell.py"}, REPORT, stdin="Review it.")
    assert len(project.requests) == 3
    assert [file.name for file in project.project.glob("*.py")] == ["test_export.py"]


def test_the_agent_can_add_a_dependency_and_write_the_cache_of_uv(project):
    if not (uv := shutil.which("uv")):
        pytest.skip("uv is not on PATH")
    (project.folder / "bin" / "uv").symlink_to(uv)
    project.variables |= {"UV_PYTHON": sys.executable, "UV_OFFLINE": "1"}
    manifest = (
        '[project]\nname = "{}"\nversion = "1"\n[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    )
    write(
        project.project, {"pyproject.toml": manifest.format("shop"), "src/shop/__init__.py": "", "phasegate.yaml": None}
    )
    write(project.project, {"tax/pyproject.toml": manifest.format("tax"), "tax/src/tax/__init__.py": ""})
    subprocess.run([uv, "sync"], cwd=project.project, env=project.variables, check=True)
    cli("init", "--agent", project.program, cwd=project.project)
    project.run(command_of(project, "WORK"), {"run": "uv add ./tax"}, REPORT, stdin="Add the tax.")
    assert list(project.project.glob(".venv/lib/*/site-packages/tax-1.dist-info")), project.requests[-1][-2000:]
