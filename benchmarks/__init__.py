"""Benchmarks. Each module here has `measure() -> Iterable[Ratio]`, and `make bench ONLY=<module>` runs it."""
