"""`make campaign`: runs that a seed draws, each with a fault, and what must hold of them all."""
