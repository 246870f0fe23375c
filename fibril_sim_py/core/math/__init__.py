"""Provides rotations, small matrices and random streams, with the same bits on every CPU."""
