"""MJCF, URDF, USD and maps, turned into self-contained MJCF and then one MjSpec."""
