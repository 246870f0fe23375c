"""Unpaced runs, replays and sweeps. None of them touches DDS."""
