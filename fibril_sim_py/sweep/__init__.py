"""Makes many runs of one manifest, collects their results, and shrinks a failure."""
