"""Starts and watches the user's own nodes, and makes the clock wait for them."""
