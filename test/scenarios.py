"""A small rover in a yard, for the tests of verdicts."""

import csv
import shlex
import sys

from support import ROOT, write_yaml

FILES = ROOT / "test/yard"
NO_COLLISION = {"type": "fibril_sim/no_collision"}
AHEAD = [{"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}}]


def yard(folder, name="sim.yaml", **keys):
    """The rover's nose is at x = 0.1 m, and its manifest expects no collision."""
    base = {
        "id": "base",
        "type": "fibril_sim/diff_drive",
        "config": {"left": ["l"], "right": ["r"]},
    }
    odometry = {"frame": "base", "rate_hz": 10}
    usual = {
        "version": 1,
        "robots": [{"id": "bot", "path": str(FILES / "bot.urdf"), "pose": {"xyz_m": [0, 0, 0.05]}}],
        "devices": [base, {"id": "odom", "type": "fibril_sim/body_odometry", "config": odometry}],
        "expect": [NO_COLLISION],
    }
    return write_yaml(folder / name, usual | keys)


def box(name, x_m, size_m=(0.1, 2, 0.5)):
    return {"id": name, "box_m": list(size_m), "pose": {"xyz_m": [x_m, 0, size_m[2] / 2]}}


def reaches(x_m, by_s, **more):
    config = {"frame": "base", "xyz_m": [x_m, 0, 0.05], "within_m": 0.1, "by_s": by_s}
    return {"type": "fibril_sim/reaches", "config": config | more}


def driver(*options):
    """Gives the command of a real node that drives the rover."""
    return shlex.join([sys.executable, str(FILES / "driver.py"), *map(str, options)])


def rows(folder):
    return list(csv.DictReader((folder / "results.csv").open()))
