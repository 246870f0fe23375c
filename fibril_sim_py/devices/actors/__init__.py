"""Actors are people and carts that move along waypoints."""
