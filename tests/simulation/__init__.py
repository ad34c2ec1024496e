"""A seeded simulation of the whole console. docs/guarantees.md describes it."""
