"""The standard expectations, one file for each kind."""
