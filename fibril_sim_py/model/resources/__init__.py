"""Finds the files that a model refers to, and holds them in memory."""
