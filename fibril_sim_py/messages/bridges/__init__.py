"""Holds the standard bridges, in one file for each kind of message."""
