"""Seeded generators of the models that are timed. Each has one input, x, and one output, y."""
