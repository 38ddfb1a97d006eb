# A plan of epics, each of which plans its own stories and does them.
# stand_in_agent.py is a script that stands in for each agent. Run this with:
#   phasegate run --goal "Write the shop's handbook"
name: epics
limits: {items: 5}
states:
  PLAN:
    agent: python stand_in_agent.py epics
    instructions: Split the goal into epics.
    on: {SUCCESS: EPICS, FAILURE: FAILED}
  EPICS:
    each: PLAN.epics
    machine: epic.yaml
    jobs: 1
    on: {SUCCESS: COMPLETED, FAILURE: FAILED}
