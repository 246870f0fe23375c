"""Turns MJCF, URDF, SDF, USD and maps into self-contained MJCF, and then into one MjSpec."""
