"""Mesh files and their textures, turned into the forms that MuJoCo reads."""
