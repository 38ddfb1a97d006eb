# Three reviewers look at the work at once, and none sees what the others say.
# stand_in_agent.py is a script that stands in for each agent. In a copy of this folder, run:
#   git init
#   phasegate run --goal "Write a function that looks a user up by name"
name: three-reviewers
gates: [REVIEW]
states:
  WORK:
    agent: python stand_in_agent.py write
    on: {SUCCESS: REVIEW, FAILURE: FAILED}
  REVIEW:
    instructions: Review users.py.
    read_only: true
    parallel:
      security:
        agent: python stand_in_agent.py security
        instructions: Look for security faults.
      clarity:
        agent: python stand_in_agent.py clarity
        instructions: Say what a newcomer would not follow.
      tests:
        run: pytest -q
        exit_codes: pytest
    on: {SUCCESS: COMPLETED, FAILURE: WORK}
