"""Where runs are kept: journals, locks and the stored formats."""
