"""Reads MJCF with its includes, and writes MJCF from a description."""
