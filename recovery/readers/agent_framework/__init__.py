"""Microsoft Agent Framework: the folders that `FileCheckpointStorage` writes."""

from recovery.readers.agent_framework.decision import decision_script
from recovery.readers.agent_framework.files import claim, read
from recovery.readers.agent_framework.runs import NAME

__all__ = ["NAME", "claim", "decision_script", "read"]
