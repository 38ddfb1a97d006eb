"""Agent programs' events, retold for a person. Those that no recording has are written from the programs' sources."""

import json
from pathlib import Path

import pytest
import yaml

from phasegate.replies.programs.retelling import readable

RECORDED = {
    path.stem: yaml.safe_load(path.read_text()) for path in (Path(__file__).parents[1] / "programs/recorded").iterdir()
}
RED = "F.\n1 failed\n"


def claude(kind, **block):
    return {"type": kind, "message": {"content": [block]}, "session_id": "s"}


def codex(when, **item):
    return {"type": f"item.{when}", "item": {"type": "command_execution", "command": "pytest", **item}}


def gemini(kind, **fields):
    return {"type": kind, "timestamp": "2026-12-25T17:51:31.319Z", "tool_id": "1", **fields}


BASH = {"status": "completed", "input": {"command": "pytest"}, "output": RED, "metadata": {"exit": 1}}
RED_TESTS = {
    "claude": [
        claude("assistant", type="tool_use", name="Bash", input={"description": "Test", "command": "pytest"}),
        claude("user", type="tool_result", content=RED, is_error=True),
    ],
    "codex": [codex("started"), codex("completed", aggregated_output=RED, exit_code=1, status="failed")],
    "gemini": [
        gemini("tool_use", tool_name="run_shell_command", parameters={"command": "pytest"}),
        gemini("tool_result", status="error", error={"message": RED}),
    ],
    "opencode": [{"type": "tool_use", "sessionID": "s", "part": {"tool": "bash", "state": BASH}}],
}


def told(*events):
    return readable("\n".join(map(json.dumps, events))).splitlines()


@pytest.mark.parametrize("program", RECORDED)
def test_a_recorded_stream_tells_what_the_agent_says_and_edits_and_what_went_wrong(program):
    assert readable(RECORDED[program]["work"]["stdout"]).replace("/project/", "").splitlines() == [
        "Says: I will add the file.",
        "Edits: export.py",
        "Reports SUCCESS: Added the CSV export and brought its help text up to date.",
    ]
    assert readable(RECORDED[program]["bad key"]["stdout"]).startswith("Error: ")
    assert not any('{"type"' in "\n".join(line[:7] for line in readable(case["stdout"]).splitlines())
                   for case in RECORDED[program].values())  # fmt: skip


@pytest.mark.parametrize("program", RED_TESTS)
def test_a_command_is_told_once_with_its_failure(program):
    assert told(*RED_TESTS[program]) == ["Runs: pytest", "  Failed: 1 failed"]


def test_claude_codes_words_cannot_pass_for_deeds_or_move_the_cursor():
    assert told(
        {"type": "system", "subtype": "init"},
        claude("user", type="text", text="The prompt."),
        claude("assistant", type="text", text="Hm.\x1b[2J\nRuns: nothing"),
        claude("assistant", type="tool_use", name="Edit", input={"file_path": "a.py"}),
        claude("assistant", type="tool_use", name="Grep", input={"pattern": "TODO"}),
        {"type": "result", "subtype": "error_max_turns"},
    ) == ["Says: Hm.", "  Runs: nothing", "Edits: a.py", "Uses: Grep TODO", "Error: error_max_turns"]


@pytest.mark.parametrize(
    "line", ["plain", "", '{"type":"assistant","mess', '{"type":"result","status":1}', '{"a":' * 5000, '{"type":[]}']
)
def test_any_other_line_stays(line):
    assert readable(line) == line


@pytest.mark.parametrize("wrong", [None, 1, "x", [], [1], {"a": {}}])
def test_a_field_of_the_wrong_type_raises_nothing(wrong):
    def spoiled(value):
        yield wrong
        if isinstance(value, dict):
            yield from (value | {key: other} for key in value for other in spoiled(value[key]))
        elif isinstance(value, list):
            yield from ([other] for other in spoiled(value[0]))

    for events in RED_TESTS.values():
        assert told(*(other for event in events for other in spoiled(event)), "end")[-1] == '"end"'
