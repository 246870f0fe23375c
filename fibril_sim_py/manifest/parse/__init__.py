"""Checks a manifest's YAML, draws its random values, and gives typed keys."""
