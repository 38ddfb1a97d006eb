limits: {steps: 10}
gates: [TEST]
states:
  WORK:
    agent: python stand_in_agent.py write
    on: {SUCCESS: TEST, FAILURE: FAILED}
  TEST:
    run: python check_pages.py
    on: {SUCCESS: COMPLETED, FAILURE: WORK}
