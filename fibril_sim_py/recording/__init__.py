"""Feeds a run's frames, commands and logs to its trace and its bag."""
