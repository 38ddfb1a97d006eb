# Each task goes WORK -> TEST -> DONE. A failure sends it back to WORK, and the third in a row stops the run.
extends: standard
name: "opencode"
limits:  # in US dollars
  task_cost: 10  # for each task, which then halts
  cost: 20  # for the whole run
states:
  INIT:
    run: command -v opencode
    exit_codes: {1: MISSING}
  WORK:
    # It may edit files and run the tests or any other command, unless `permission` in opencode.json says no.
    # --print-logs lets phasegate see when it is only waiting for a usage limit to end.
    agent: opencode run --format json --title phasegate --print-logs --log-level ERROR ${PHASEGATE_SESSION:+--session "$PHASEGATE_SESSION"}
    instructions: Make the smallest change that does the task. Run the tests with `pytest -q`. If you need a new dependency, use `pip install`, and see that it is declared.
    timeout: 30m
    verify_deliverables: true  # a SUCCESS must name the files that it wrote
  TEST:
    run: pytest -q
    exit_codes: pytest
  DONE:
    agent: OPENCODE_PERMISSION='{"edit":"deny","bash":"deny","task":"deny"}' opencode run --format json --title phasegate --print-logs --log-level ERROR --agent plan ${PHASEGATE_SESSION:+--session "$PHASEGATE_SESSION"}
    timeout: 10m
