"""Faults and floods on a real cluster. docs/faults.md describes them, and `make chaos` runs them."""
