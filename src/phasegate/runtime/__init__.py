"""A run in this process: `Run`, the driver that does its jobs, and the acts by which people and agents move it."""
