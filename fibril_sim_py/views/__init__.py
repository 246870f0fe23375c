"""Shows a run to a person: in a browser or a window, or as a plot, a report or a film."""
