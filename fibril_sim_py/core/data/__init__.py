"""Defines the immutable values that the simulation takes and gives, and their encoding."""
