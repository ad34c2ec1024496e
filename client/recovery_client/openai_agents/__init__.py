"""The OpenAI Agents SDK. Needs `recovery-client[openai-agents]`."""

from recovery_client.openai_agents.recovery import Recovery

__all__ = ["Recovery"]
