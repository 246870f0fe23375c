"""Converts mesh files and their textures into the forms that MuJoCo reads."""
