# Each task goes WORK -> TEST -> DONE. A failure sends it back to WORK, and the third in a row stops the run.
extends: standard
name: "opencode"
limits:
  cost: 20  # US dollars, then the run halts
states:
  INIT:
    run: command -v opencode
    exit_codes: {1: MISSING}
  WORK:
    # It may edit files and run the tests or any other command, unless `permission` in opencode.json says no.
    # --print-logs lets phasegate see when it is only waiting for a usage limit to end.
    agent: opencode run --format json --title phasegate --print-logs --log-level ERROR ${PHASEGATE_SESSION:+--session "$PHASEGATE_SESSION"}
    instructions: Make the smallest change that does the task.
    timeout: 30m
    verify_deliverables: true  # a SUCCESS must name files that exist
  TEST:
    run: pytest -q
    exit_codes: pytest
  DONE:
    agent: opencode run --format json --title phasegate --print-logs --log-level ERROR --agent plan ${PHASEGATE_SESSION:+--session "$PHASEGATE_SESSION"}
    timeout: 10m
