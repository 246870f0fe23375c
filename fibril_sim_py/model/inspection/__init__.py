"""Reports what a model was understood to be, and what looks wrong in it."""
