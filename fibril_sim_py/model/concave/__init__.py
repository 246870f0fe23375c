"""MuJoCo collides with a mesh's convex hull, so a mesh with hollows is cut into convex pieces."""
