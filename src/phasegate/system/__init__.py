"""Start commands, follow them, and leave none of their processes running.

A command starts in a process group of its own, so that one signal reaches all that it starts. When it exits or is cut
off, the group gets TERM and then KILL. A process can leave its group, so each attempt also puts a random mark in its
environment, which descendants inherit. When a command is cut off, every group that carries its mark is ended too.

A driver can be killed before it cleans up, so a command's process id and start time are written to a file for the next
driver. The start time tells the command from an unrelated process that has since been given the same id.
"""
