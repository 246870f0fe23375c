"""Turns a YAML manifest into a `SimulationPlan`."""
