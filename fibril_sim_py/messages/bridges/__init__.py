"""The standard bridges, one file for each kind of message."""
