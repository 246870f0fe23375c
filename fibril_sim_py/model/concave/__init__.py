"""Cuts concave meshes into convex pieces, since MuJoCo collides with a mesh's convex hull."""
