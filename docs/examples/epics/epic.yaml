limits: {items: 5}
states:
  SPLIT:
    agent: python stand_in_agent.py stories
    instructions: Split this epic into stories.
    on: {SUCCESS: STORIES, FAILURE: FAILED}
  STORIES:
    each: SPLIT.stories
    machine: story.yaml
    jobs: 1
    on: {SUCCESS: COMPLETED, FAILURE: FAILED}
