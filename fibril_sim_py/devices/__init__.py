"""This package holds the standard devices, with one file for each kind."""
