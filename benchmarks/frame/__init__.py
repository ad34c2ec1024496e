"""What benchmarks share. They compare two figures from one run, so that a target holds on any machine."""

from benchmarks.frame.ratios import Ratio
from benchmarks.frame.rigs import Usage, throwaway_console, throwaway_postgres, usage_of

__all__ = ["Ratio", "Usage", "throwaway_console", "throwaway_postgres", "usage_of"]
