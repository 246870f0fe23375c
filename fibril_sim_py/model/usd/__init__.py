"""USD Physics."""
