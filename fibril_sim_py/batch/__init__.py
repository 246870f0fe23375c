"""Unpaced runs, replays and sweeps. Only a run with `--launch` touches DDS."""
