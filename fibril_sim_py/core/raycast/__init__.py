"""Casts the rays of lidars, range finders and the software camera."""
