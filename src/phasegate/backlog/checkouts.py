"""The names by which judges/scanning.py imports lifecycle.py."""

from phasegate.backlog import lifecycle

put_work_back, ready_base, readying = lifecycle.restore_work, lifecycle.set_up, lifecycle.setting_up
