"""Holds the node's services: pause, step and reset, and those of `simulation_interfaces`."""
