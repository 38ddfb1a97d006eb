"""What the real programs printed, and a stand-in command that prints it again."""

import shlex
from pathlib import Path

import yaml

RECORDED = {
    path.stem: yaml.safe_load(path.read_text(encoding="utf-8"))
    for path in sorted((Path(__file__).parent / "recorded").glob("*.yaml"))
}


def playing(scene):
    """A shell command that prints a scene, and ends as the program did."""
    printed = f"printf %s {shlex.quote(scene['stderr'])} >&2; printf %s {shlex.quote(scene['stdout'])}"
    return f"{printed}; exit {scene['status']}"
