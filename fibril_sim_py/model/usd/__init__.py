"""Reads robots in the USD Physics format."""
