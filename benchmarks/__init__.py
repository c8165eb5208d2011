"""Races against other libraries. Run them with `python -m benchmarks`."""
