"""Shows a run in 3D in a browser, by viser: live, from a trace, or as one offline page."""
