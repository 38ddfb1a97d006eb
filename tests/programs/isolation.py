"""Run the project's own copy of an agent program where it can reach nothing but the mock model server.

Every call has a network with only loopback, an empty environment, a scratch home, a dummy key and a scratch git
project. The PATH holds the copy and a few plain tools, so no other agent program can be found on it.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from programs.mock_model import PORT

HERE = Path(__file__).parent
COPIES = {
    "codex": HERE / "node_modules/@openai/codex/bin/codex.js",
    "gemini": HERE / "node_modules/@google/gemini-cli/bundle/gemini.js",
    "opencode": HERE / "node_modules/opencode-linux-x64/bin/opencode",
}
TOOLS = ("bash", "cat", "env", "git", "node", "sh")
UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
URL = f"http://127.0.0.1:{PORT}"

# Each program's settings turn off all that would call another host, and its own retries where a setting does that.
CODEX = f"""
model = "gpt-5.5"
model_provider = "mock"
chatgpt_base_url = "{URL}"
openai_base_url = "{URL}/v1"
cli_auth_credentials_store = "file"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}
features = {{ plugins = false, remote_plugin = false, apps = false }}

[model_providers.mock]
name = "mock"
base_url = "{URL}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-pro"},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
OPENCODE = {
    "model": "mock/model",
    "enabled_providers": ["mock"],
    "provider": {
        "mock": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy-key"},
            "models": {"model": {"cost": {"input": 2, "output": 25}}},
        }
    },
    "autoupdate": False,
    "share": "disabled",
    "lsp": False,
}
_PLUGIN = {"dependencies": {"@opencode-ai/plugin": "*"}}  # opencode installs this unless it seems to be there.
_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE", "EXTERNAL_SKILLS", "SHARE")

HOME_FILES = {
    ".codex/config.toml": CODEX,
    ".gemini/settings.json": json.dumps(GEMINI),
    ".config/opencode/opencode.json": json.dumps(OPENCODE),
    ".config/opencode/package.json": json.dumps(_PLUGIN),
    ".config/opencode/package-lock.json": json.dumps({"packages": {"": _PLUGIN}}),
    ".config/opencode/node_modules/.keep": "",
}
VARIABLES = {
    "MOCK_API_KEY": "dummy-key",
    "GEMINI_API_KEY": "dummy-key",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "GEMINI_FORCE_FILE_STORAGE": "true",
    **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _OFF},
    "npm_config_offline": "true",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "TZ": "UTC",
}


@cache
def lacking(program):
    """Why the program cannot be run here, or None if it can."""
    if not COPIES[program].exists():
        return f"needs the project's copy of {program}: npm ci --ignore-scripts --prefix tests/programs"
    if absent := [tool for tool in ("unshare", *TOOLS) if not shutil.which(tool)]:
        return f"needs {' and '.join(absent)} to run {program}"
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        return f"needs leave to use `{' '.join(UNSHARE)}` to run {program}"
    return None


class Isolation:
    def __init__(self, folder, program):
        self.folder, self.program = folder, program
        self.home, self.project, tools = folder / "home", folder / "project", folder / "bin"
        for name, text in HOME_FILES.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        for made in (tools, folder / "tmp"):
            made.mkdir()
        links = {tool: shutil.which(tool) for tool in TOOLS} | {"pytest": Path(sys.executable).with_name("pytest")}
        for name, target in (links | {program: COPIES[program].resolve()}).items():
            (tools / name).symlink_to(target)
        self.variables = VARIABLES | {"HOME": self.home, "PATH": tools, "TMPDIR": folder / "tmp"}
        subprocess.run(["git", "init", "-q", self.project], env={"PATH": str(tools)}, check=True)

    def run(self, command, *moves, stdin=""):
        """Run a command in the project, while the mock makes these moves."""
        (self.folder / "moves.json").write_text(json.dumps(moves))
        variables = [f"{name}={value}" for name, value in self.variables.items()]
        beside_mock = [sys.executable, HERE / "mock_model.py", self.folder, *command]
        return subprocess.run(
            [*UNSHARE, "env", "-i", *variables, *beside_mock],
            cwd=self.project,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )

    @property
    def requests(self):
        """What the program sent to the mock during the last command, as a line of JSON for each request."""
        return (self.folder / "requests.jsonl").read_text().splitlines()
