"""Joins the world, the robots and the objects into one MuJoCo model."""
