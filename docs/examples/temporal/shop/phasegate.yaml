extends: standard
name: demo
states:
  INIT: {run: pytest --collect-only -q, exit_codes: pytest}
  WORK:
    agent: python stand_in_agent.py  # a script that stands in for an agent
    instructions: Make the smallest change that does the task.
    timeout: 5m
    verify_deliverables: true
  TEST: {run: pytest -q, exit_codes: pytest}
  DONE: {run: python -m doctest shop.py}
