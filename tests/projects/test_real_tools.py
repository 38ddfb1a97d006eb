"""The machine that `init --backlog` writes lands a task with each real tool. A script stands in for the agent.

The Python projects fetch pytest from the package index. The others depend on nothing outside their repository.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from repositories import commit, git, repository, write
from support import CLI, cli, sample

PYTHON = {
    "src/shop/__init__.py": "WORD = 'old'\n",
    "tests/test_it.py": "import shop\n\ndef test_it():\n    assert shop.WORD == 'old'\n",
}
NAMED = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n'
FLIT = '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n'
SHOP = f'{NAMED}description = "A shop"\n{FLIT}'
GROUP = '[dependency-groups]\ntest = ["pytest"]\n'
NODE = {
    "package.json": json.dumps({"name": "root", "private": True, "workspaces": ["apps/*"]}),
    "apps/word/package.json": json.dumps({"name": "word", "version": "1.0.0"}),
    "apps/word/index.js": "module.exports = 'old'\n",
    "apps/shop/package.json": json.dumps(
        {"name": "shop", "version": "1.0.0", "scripts": {"test": "node --test"}, "dependencies": {"word": "1.0.0"}}
    ),
    "apps/shop/a.test.js": "require('node:test')('it', () => require('assert').equal(require('word'), 'old'))\n",
}
PROJECTS = {
    "venv": (
        "python3 -V",
        "",
        PYTHON | {"pyproject.toml": f'{SHOP}[project.optional-dependencies]\ntest = ["pytest"]'},
    ),
    "uv": (
        "uv lock",
        "apps/shop",
        {f"apps/shop/{name}": text for name, text in (PYTHON | {"pyproject.toml": SHOP}).items()}
        | {"pyproject.toml": f'{NAMED.replace("shop", "root")}{GROUP}[tool.uv.workspace]\nmembers = ["apps/*"]'},
    ),
    "poetry": (
        "poetry lock",
        "",
        PYTHON
        | {
            "pyproject.toml": f"{NAMED}[tool.poetry.group.test]\noptional = true\n"
            '[tool.poetry.group.test.dependencies]\npytest = "*"'
        },
    ),
    "npm": ("npm install", "apps/shop", NODE),
    "yarn": ("yarn install", "apps/shop", NODE),
    "pnpm": (
        "pnpm install",
        "apps/shop",
        NODE | {"pnpm-workspace.yaml": "packages: [apps/*]\nlinkWorkspacePackages: true"},
    ),
    "go": (
        "go version",
        "",
        {
            "go.mod": "module shop\n\ngo 1.21\n",
            "shop.go": 'package shop\n\nvar Word = "old"\n',
            "shop_test.go": 'package shop\n\nimport "testing"\n\n'
            'func TestIt(t *testing.T) {\n\tif Word != "old" {\n\t\tt.Fail()\n\t}\n}\n',
        },
    ),
    "cargo": (
        "cargo generate-lockfile",
        "shop",
        {
            "Cargo.toml": '[workspace]\nmembers = ["shop"]\n',
            "shop/Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\n',
            "shop/src/lib.rs": 'pub const WORD: &str = "old";\n#[test]\nfn it() { assert_eq!(WORD, "old") }\n',
        },
    ),
}
# It changes the code and its test together, so the test passes only if it meets the clone's own code.
STAND_IN = """#!/bin/sh
case "$*" in *acceptEdits*)
  (cd "$(git rev-parse --show-toplevel)" && perl -pi -e 's/old/new/' {files})
esac
echo '{report}'
"""


@pytest.mark.parametrize("kind", PROJECTS)
def test_the_machine_runs_unedited(tmp_path, kind):
    prepare, member, files = PROJECTS[kind]
    if not shutil.which(tool := prepare.split()[0]):
        pytest.skip(f"{tool} is not on PATH")
    top = repository(tmp_path / "project", files | {".gitignore": "node_modules/\ntarget/\n__pycache__/\n"})
    changed = sorted(name for name, text in files.items() if "old" in text)
    report = sample("SUCCESS", deliverables=[os.path.relpath(changed[0], member or ".")])
    report["accepts"] = [
        {"concern": name, "why": "The task changes the word."} for name in ("old-tests-fail", "weaker-tests")
    ]
    write(tmp_path, {"stand-ins/claude": STAND_IN.format(files=" ".join(changed), report=json.dumps(report))})
    (tmp_path / "stand-ins/claude").chmod(0o755)
    path = os.pathsep.join([str(tmp_path / "stand-ins"), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"PATH": path, "POETRY_VIRTUALENVS_IN_PROJECT": "true", "npm_config_audit": "false"}
    subprocess.run(prepare.split(), cwd=top, env=os.environ | env, check=True)
    assert cli("init", "--backlog", "--agent", "claude", cwd=top / member).returncode == 0
    commit(top)
    night = [*CLI, "run", "--task", "Change the word", "--id", "night"]
    ended = subprocess.run(night, cwd=top / member, env=os.environ | env, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    landed = git(top, "diff", "--name-only", "HEAD", "phasegate/night").split()
    assert landed == changed
