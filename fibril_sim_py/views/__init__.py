"""Shows a run to a person: in the viewer, or as a plot, a report or a film."""
