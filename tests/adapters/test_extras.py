"""The adapters are optional, and their examples run."""

import subprocess
import sys
import tomllib

import pytest

from support import ROOT

FRAMEWORKS = ["agents", "anyio", "langchain_core", "langgraph", "mcp", "openai", "opentelemetry", "pydantic_ai"]
WITHOUT = f"import sys; sys.modules.update(dict.fromkeys({FRAMEWORKS}))\n"
"""A None in `sys.modules` makes an import fail as if the package were not installed."""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)


def test_importing_phasegate_loads_no_adapter_and_no_framework():
    loaded = python("-c", "import sys, phasegate; print(*sys.modules)").stdout.split()
    assert "phasegate.runtime.run" in loaded
    assert [name for name in loaded if name in FRAMEWORKS or name.startswith("phasegate.adapters")] == []


@pytest.mark.parametrize("extra", ["langgraph", "mcp", "openai-agents", "opentelemetry", "pydantic-ai"])
def test_a_missing_extra_gives_the_install_command(extra):
    ended = python("-c", f"{WITHOUT}import phasegate.adapters.{extra.replace('-', '_')}")
    (package,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][extra]
    assert ended.stderr.endswith(f'pip install "{package}"\n')


def test_the_mcp_command_without_its_extra_says_how_to_install_it(here):
    ended = python("-c", f"{WITHOUT}from phasegate.cli import main; main(['mcp', 'standard'])")
    assert (ended.returncode, ended.stdout, list(here.iterdir())) == (1, "", [])
    assert 'pip install "mcp>=' in ended.stderr


def test_the_dashboard_without_its_extra_says_how_to_install_it(here):
    ended = python("-c", f"{WITHOUT}sys.modules['uvicorn'] = None; from phasegate.cli import main; main(['ui'])")
    assert (ended.returncode, 'pip install "starlette>=1.0" "uvicorn>=' in ended.stderr) == (1, True)


def test_the_hook_and_the_log_listener_need_no_extra():
    assert python("-c", f"{WITHOUT}import phasegate.adapters.logging, phasegate.cli.outside").returncode == 0


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("with_langgraph", ["HALTED: ", "TEST FAILURE -> WORK", "COMPLETED, exit 0"]),
        ("with_pydantic_ai", ["INIT rejection -> INIT", "DONE SUCCESS -> COMPLETED"]),
        ("with_openai_agents", ["INIT rejection -> INIT", "DONE SUCCESS -> COMPLETED", "COMPLETED, 600 tokens"]),
        ("with_mcp", ["WORK SUCCESS; next: WORK", "WORK SUCCESS; next: DONE", "COMPLETED, exit 0"]),
        ("with_claude_code", ["block: Your SUCCESS for WORK was overruled", "is COMPLETED (exit 0)"]),
        ("with_opentelemetry", ["invoke_agent TEST: FAILURE", "invoke_workflow task: SUCCESS"]),
    ],
)
def test_an_example_runs_and_leaves_nothing_behind(name, lines, here):
    ended = python(ROOT / "docs" / "examples" / f"{name}.py")
    assert (ended.returncode, ended.stderr, list(here.iterdir())) == (0, "", [])
    assert [line for line in lines if line not in ended.stdout] == []
