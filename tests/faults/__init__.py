"""Real processes, killed and starved of disk under load. docs/guarantees.md describes it."""
