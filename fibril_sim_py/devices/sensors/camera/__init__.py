"""This package holds `fibril_sim/camera`, with its lens and its two renderers."""
