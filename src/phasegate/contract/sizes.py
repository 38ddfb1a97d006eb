"""The size limits. Input past one is refused, never trimmed."""

MIB = 2**20

MACHINE_BYTES = MIB
STATES = 1_000
TASKS = 10_000
TASKS_FILE_BYTES = 16 * MIB
TASKS_FILE_LINES = 100_000
TASKS_FILE_VALUES = 200_000
REPLY_BYTES = 64 * MIB
OUTCOME_BYTES = MIB
ISSUES, ISSUES_TEXT = 2_500, 150_000
"""How many blocking issues a join keeps and a prompt shows, and their characters in all. These two do trim."""
DEPTH = 32
NESTING = 10
"""The most levels of machines below a root."""
