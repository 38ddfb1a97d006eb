"""A backlog's git: the clone that each task works in, the landing, and the branch."""
