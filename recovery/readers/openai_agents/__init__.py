"""The OpenAI Agents SDK: saved `RunState` JSON, and the `SQLiteSession` beside it."""

from recovery.readers.openai_agents.decision import decision_script
from recovery.readers.openai_agents.files import claim, read
from recovery.readers.openai_agents.runs import NAME

__all__ = ["NAME", "claim", "decision_script", "read"]
