"""The HTTP API under /api/v1/. docs/api.md describes it."""
