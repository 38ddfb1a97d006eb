# Each task goes WORK -> TEST -> DONE. A failure sends it back to WORK, and the third in a row stops the run.
extends: standard
name: "claude"
limits:  # in US dollars
  task_cost: 10  # for each task, which then halts
  cost: 20  # for the whole run
states:
  INIT:
    run: command -v claude
    exit_codes: {1: MISSING}
  WORK:
    # It may edit files, run the tests and add a dependency. Allow more in the same way.
    agent: claude -p --permission-mode acceptEdits --allowedTools 'Bash(pytest:*),Bash(pip install:*)' --output-format stream-json --verbose ${PHASEGATE_SESSION:+--resume "$PHASEGATE_SESSION"}
    instructions: Make the smallest change that does the task. Run the tests with `pytest -q`. If you need a new dependency, use `pip install`, and see that it is declared.
    timeout: 30m
    verify_deliverables: true  # a SUCCESS must name the files that it wrote
  TEST:
    run: pytest -q
    exit_codes: pytest
  DONE:
    agent: claude -p --tools Read,Grep,Glob --strict-mcp-config --output-format stream-json --verbose ${PHASEGATE_SESSION:+--resume "$PHASEGATE_SESSION"}
    timeout: 10m
