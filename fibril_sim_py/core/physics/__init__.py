"""Owns MuJoCo's model and state, and answers questions about them."""
