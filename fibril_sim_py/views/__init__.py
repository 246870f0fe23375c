"""Ways of looking at a run: the viewer and the plot."""
