"""Builds walls from a Nav2 map, and slices a world into a Nav2 map."""
