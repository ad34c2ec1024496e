"""LangGraph and LangChain agents. Needs `recovery-client[langgraph]`."""

from recovery_client.langgraph.recovery import Recovery
from recovery_client.langgraph.steps import protected_node, protected_task

__all__ = ["Recovery", "protected_node", "protected_task"]
