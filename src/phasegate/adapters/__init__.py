"""Other frameworks and hosts, with a module or a package for each. Only its own adapter imports a framework.

`conversation` and `own_output` serve the handlers for agent frameworks, and `external_agents` MCP and the hook.
"""
