"""Exports of the audit log, of recovery logs and of the population of effects."""
