"""MJCF: read with its includes, and written from a description."""
