"""`perform` does a job, with an executor for each kind of state."""
