"""The standard devices, one file for each kind."""
