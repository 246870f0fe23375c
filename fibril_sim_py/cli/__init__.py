"""Implements the `fibril-sim` command and the entry point of the node."""
