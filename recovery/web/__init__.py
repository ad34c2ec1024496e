"""The pages: each view parses a request, calls a service or a selector, and renders."""
