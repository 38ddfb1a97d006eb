"""The forms of test report. Each module has a pattern, `FORM`, that tells its own, and reads it with `cases`."""
