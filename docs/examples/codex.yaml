# Each task goes WORK -> TEST -> DONE. A failure sends it back to WORK, and the third in a row stops the run.
extends: standard
name: "codex"
states:
  INIT:
    run: command -v codex
    exit_codes: {1: MISSING}
  WORK:
    # It may edit files and run the tests, in a sandbox that has the network and the package caches, to add a dependency.
    # It wants a git repository. It reports tokens and no cost, so `limits.cost` cannot stop it.
    agent: codex exec --json --sandbox workspace-write -c sandbox_workspace_write.network_access=true ${PHASEGATE_SESSION:+resume "$PHASEGATE_SESSION"} -
    instructions: Make the smallest change that does the task. Run the tests with `pytest -q`. If you need a new dependency, use `pip install`, and see that it is declared.
    timeout: 30m
    verify_deliverables: true  # a SUCCESS must name the files that it wrote
  TEST:
    run: pytest -q
    exit_codes: pytest
  DONE:
    agent: codex exec --json --sandbox read-only ${PHASEGATE_SESSION:+resume "$PHASEGATE_SESSION"} -
    timeout: 10m
