# Each task goes WORK -> TEST -> DONE. A failure sends it back to WORK, and the third in a row stops the run.
extends: standard
name: "gemini"
states:
  INIT:
    run: command -v gemini
    exit_codes: {1: MISSING}
  WORK:
    # It may edit files, run the tests and add a dependency. Allow more in the same way.
    # --skip-trust trusts this folder. It reports tokens and no cost, so `limits.cost` cannot stop it.
    agent: gemini --approval-mode auto_edit --allowed-tools 'run_shell_command(pytest),run_shell_command(pip install)' --skip-trust --output-format stream-json ${PHASEGATE_SESSION:+--resume "$PHASEGATE_SESSION"}
    exit_codes: {1: retry, 41: MISSING, 53: TIMEOUT}  # 41: not signed in; 53: its turn limit
    instructions: Make the smallest change that does the task. Run the tests with `pytest -q`. If you need a new dependency, use `pip install`, and see that it is declared.
    timeout: 30m
    verify_deliverables: true  # a SUCCESS must name the files that it wrote
  TEST:
    run: pytest -q
    exit_codes: pytest
  DONE:
    agent: gemini --approval-mode default --skip-trust --output-format stream-json ${PHASEGATE_SESSION:+--resume "$PHASEGATE_SESSION"}
    exit_codes: {1: retry, 41: MISSING, 53: TIMEOUT}  # 41: not signed in; 53: its turn limit
    timeout: 10m
