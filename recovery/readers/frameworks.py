"""The frameworks whose own files can be read, by name."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import cast

from recovery.readers.base import Framework

_PACKAGES = {"langgraph": "langgraph", "openai-agents": "openai_agents", "agent-framework": "agent_framework"}


class _Frameworks(Mapping[str, Framework]):
    """A reader is imported when it is first used, since the three would slow every start."""

    def __getitem__(self, name: str) -> Framework:
        return cast(Framework, import_module(f"recovery.readers.{_PACKAGES[name]}"))

    def __iter__(self) -> Iterator[str]:
        return iter(_PACKAGES)

    def __len__(self) -> int:
        return len(_PACKAGES)


FRAMEWORKS: Mapping[str, Framework] = _Frameworks()
