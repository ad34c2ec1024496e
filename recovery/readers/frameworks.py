"""The frameworks whose own files can be read, by name."""

from recovery.readers import langgraph
from recovery.readers.base import Framework

FRAMEWORKS: dict[str, Framework] = {
    langgraph.NAME: langgraph,
}
