"""Builds a `SimulationPlan` from a parsed manifest and the files that it names."""
