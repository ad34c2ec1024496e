"""Drills: where to interrupt a workflow, and what its recovery proves."""
