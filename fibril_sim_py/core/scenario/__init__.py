"""Carries out a scenario's events: spawns, pushes, teleports and faults."""
