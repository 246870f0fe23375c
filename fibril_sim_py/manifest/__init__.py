"""From YAML to a `SimulationPlan`."""
