extends: standard
name: demo
backlog:
  verify: ['pytest -q --junitxml="$PHASEGATE_JUNIT"']
  jobs: 4
  keep_going: true
states:
  INIT: {run: "true"}
  WORK:
    agent: python stand_in_agent.py  # a script that stands in for an agent
    instructions: Make the smallest change that does the task.
    must_change: true
  TEST:
    run: pytest -q --junitxml="$PHASEGATE_JUNIT"
    exit_codes: pytest
    read_only: true
    keep_tests: true
  DONE: {run: python -m doctest shop.py, read_only: true}
