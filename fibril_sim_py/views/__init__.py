"""Ways of looking at a run: the viewer, the plot, the report and the film."""
