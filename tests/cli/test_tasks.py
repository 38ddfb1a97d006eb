import json

import pytest

from phasegate import Run, Store

from support import cli

TODO = (
    "# Tonight\n- [x] T1 Add login\n- [ ] T2 Add help (depends on T3)\n  Keep it short.\n- [ ] T3 Add \x1b[31mlogout\n"
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "TODO.md").write_text(TODO)
    (tmp_path / "done.md").write_text("- [x] a\n- [x] b\n")
    return tmp_path


def test_tasks_shows_how_a_file_is_read_and_starts_nothing(folder):
    result = cli("tasks", "TODO.md", cwd=folder)
    assert result.stdout.splitlines() == [
        "2 tasks in TODO.md:",
        "  T2  Add help (depends on T3) (and 1 more line)",
        "        needs T3",
        "  T3  Add logout",
        "Left out 2 lines:",
        "  a heading",
        "    line 1: # Tonight",
        "  done",
        "    line 2: T1 Add login",
    ]
    assert result.returncode == 0
    assert not (folder / ".phasegate").exists()


def test_tasks_prints_a_list_as_json_that_is_itself_a_tasks_file(folder):
    result = cli("tasks", "TODO.md", "--json", cwd=folder)
    assert json.loads(result.stdout) == [
        {"id": "T2", "text": "T2 Add help (depends on T3)\nKeep it short.", "needs": ["T3"]},
        {"id": "T3", "text": "T3 Add logout", "needs": []},
    ]
    assert "Left out 2 lines" in result.stderr
    (folder / "again.json").write_text(result.stdout)
    assert cli("tasks", "again.json", "--json", cwd=folder).stdout == result.stdout


def test_a_file_in_which_all_is_done_can_be_shown_and_cannot_be_run(folder):
    shown = cli("tasks", "done.md", "--json", cwd=folder)
    assert (shown.returncode, json.loads(shown.stdout)) == (0, [])
    refused = cli("start", "standard", "--task", "Mine", "--tasks-file", "done.md", cwd=folder)
    assert refused.returncode == 5
    assert "Every task in done.md is ticked" in refused.stderr


def test_start_says_how_many_tasks_it_took_and_how_many_lines_it_left_out(folder):
    result = cli("start", "standard", "--task", "Mine", "--tasks-file", "TODO.md", "--json", cwd=folder)
    assert (
        f"Found 2 open tasks in TODO.md, and left out 2 lines. `phasegate tasks {folder}/TODO.md` says why."
        in result.stderr
    )
    with Store(folder / ".phasegate" / "runs.db") as store:
        texts = [task.text for task in Run.open(store, json.loads(result.stdout)["id"]).tasks]
    assert sorted(text[:4] for text in texts) == ["Mine", "T2 A", "T3 A"]


def test_start_takes_one_list_and_names_the_fields_that_it_did_not_read(folder):
    (folder / "t.yaml").write_text("main: {tasks: [Dig]}\nside: {tasks: [{title: Sow, due: May}]}")
    result = cli("start", "standard", "--tasks-file", "t.yaml", "--list", "side", "--json", cwd=folder)
    assert f"`phasegate tasks {folder}/t.yaml --list side` says why.\nNot read: due" in result.stderr
    with Store(folder / ".phasegate" / "runs.db") as store:
        assert [task.text for task in Run.open(store, json.loads(result.stdout)["id"]).tasks] == ["Sow"]
    assert "Give --tasks-file too" in cli("start", "standard", "--goal", "g", "--list", "side", cwd=folder).stderr


def test_what_a_folder_leaves_out_is_given_by_its_file(folder):
    (folder / "TODO.md").write_text("# Dig")
    shown = cli("tasks", ".", cwd=folder).stdout.splitlines()
    assert shown[0] == "1 task in .:"
    assert shown[-3:] == ["Left out 1 file:", "  done", "    done.md: done"]
