# Each task goes WORK -> TEST -> DONE. A failure sends it back to WORK, and the third in a row stops the run.
extends: standard
name: "claude"
limits:
  cost: 20  # US dollars, then the run halts
states:
  INIT:
    run: command -v claude
    exit_codes: {1: MISSING}
  WORK:
    # It may edit files and run the tests. Allow more in the same way.
    agent: claude -p --permission-mode acceptEdits --allowedTools 'Bash(pytest:*)' --output-format stream-json --verbose ${PHASEGATE_SESSION:+--resume "$PHASEGATE_SESSION"}
    instructions: Make the smallest change that does the task.
    timeout: 30m
    verify_deliverables: true  # a SUCCESS must name files that exist
  TEST:
    run: pytest -q
    exit_codes: pytest
  DONE:
    agent: claude -p --output-format stream-json --verbose ${PHASEGATE_SESSION:+--resume "$PHASEGATE_SESSION"}
    timeout: 10m
