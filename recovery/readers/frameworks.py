"""The frameworks whose own files can be read, by name."""

from recovery.readers import agent_framework, langgraph, openai_agents
from recovery.readers.base import Framework

FRAMEWORKS: dict[str, Framework] = {
    langgraph.NAME: langgraph,
    openai_agents.NAME: openai_agents,
    agent_framework.NAME: agent_framework,
}
