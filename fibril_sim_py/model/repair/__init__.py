"""Mends the joints and inertias of a robot description, so that MuJoCo can simulate it."""
