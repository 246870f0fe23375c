"""Starts the processes of a stack, finds out how they end, and leaves none behind."""
