"""The rules that a claimed SUCCESS is held to, one to a file.

`judge.py` says what a judge is, `table.py` lists them, and `judging.py` runs them after an attempt. For a machine that
watches the files, `scanning.py` runs them between attempts, and `watcher.py` compares git's snapshots for both.

A judge may run commands and read files, but it decides nothing. What it finds goes into the attempt's `Result` as data,
and the engine overrules the SUCCESS from that. So a trail replays with no judge and no repository.
"""
