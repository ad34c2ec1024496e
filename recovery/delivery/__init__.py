"""Sending messages out of the console. No Django."""
