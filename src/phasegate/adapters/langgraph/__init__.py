"""A machine as a LangGraph graph.

The run is a snapshot in the graph's state. A node restores it, makes one attempt or takes one answer from a
person, and goes where the run went. LangGraph runs an interrupted node again from its top, so a node has no
effect of ours before its last `interrupt`: listeners hear of its entries only as it returns.
"""

from phasegate.contract.extras import needs

with needs("langgraph"):
    from phasegate.adapters.langgraph.graph import build_graph
    from phasegate.adapters.langgraph.state import RunState, read_trail

__all__ = ["RunState", "build_graph", "read_trail"]
