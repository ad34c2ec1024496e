"""The views: each parses a request, calls a service or a selector, and renders."""
