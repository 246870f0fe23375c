"""Runs a simulation live, on a host thread that paces its steps."""
