"""This package holds the standard expectations, with one file for each kind."""
