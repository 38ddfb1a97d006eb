"""Processes: start them, follow them, and leave none running."""
