"""People and carts that move along waypoints."""
