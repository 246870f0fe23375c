"""This package holds the sensors, with one file for each kind."""
