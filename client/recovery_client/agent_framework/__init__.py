"""Microsoft Agent Framework. Needs `recovery-client[agent-framework]`."""

from recovery_client.agent_framework.recovery import Recovery

__all__ = ["Recovery"]
