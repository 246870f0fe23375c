"""`fibril_sim/camera`, with its lens and its two ways of drawing."""
