# Each task goes WORK -> TEST -> DONE. A failure sends it back to WORK, and the third in a row stops the run.
extends: standard
name: "adw"
states:
  INIT:
    # Point these at your own phase scripts, and start with --input issue=NUMBER.
    run: uv run adws/adw_plan.py "$PHASEGATE_INPUT_ISSUE" "$PHASEGATE_RUN"
    exit_codes: adw
  WORK:
    run: uv run adws/adw_build.py "$PHASEGATE_INPUT_ISSUE" "$PHASEGATE_RUN"
    exit_codes: adw
  TEST:
    run: pytest -q
    exit_codes: pytest
  DONE:
    run: uv run adws/adw_review.py "$PHASEGATE_INPUT_ISSUE" "$PHASEGATE_RUN"
    exit_codes: adw
