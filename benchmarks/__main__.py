"""`make bench`: runs the suites, prints a table, and draws a chart."""

import argparse
import os
import platform
import re
import tempfile
from pathlib import Path

import mujoco
from matplotlib.figure import Figure

from fibril_sim_py.ros.env.private_domain import private_domain

from .harness import ROOT, Row
from .suites import SUITES

_COLOURS = {True: "tab:green", False: "tab:red"}


def machine() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [
        platform.machine()
    ]
    versions = f"Python {platform.python_version()}, MuJoCo {mujoco.__version__}"
    return f"{names[0]}, {os.cpu_count()} cores, {versions}"


def line(row: Row) -> str:
    target = "" if row.target is None else f"{'≥' if row.at_least else '≤'} {row.target:.3g}"
    verdict = {True: "met", False: "**missed**", None: ""}[row.met]
    ratio = "not measured" if row.ratio is None else f"{row.ratio:.3g}"
    return f"| {row.measure:<52} | {ratio:>7} | {target:<7} | {verdict:<10} | {row.detail} |"


def draw(rows: list[Row], path: Path) -> None:
    """Each bar is the margin over its target, so that one axis serves them all."""
    judged = [(row, row.ratio / row.target) for row in rows if row.ratio and row.target]
    figure = Figure(figsize=(10, 1.2 + 0.3 * len(judged)), layout="constrained")
    axes = figure.subplots()
    for row, share in reversed(judged):
        margin = share if row.at_least else 1 / share
        bar = axes.barh(row.measure, margin - 1, left=1, color=_COLOURS[bool(row.met)])
        axes.bar_label(bar, [f" {row.ratio:.3g} "], fontsize="small")
    axes.axvline(1, color="black", linewidth=1)
    axes.margins(x=0.1)
    axes.set(xlabel="times better than the target; the label is the measured ratio")
    figure.suptitle(machine(), fontsize="medium")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"by default all of: {' '.join(SUITES)}")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"unknown suite {min(unknown)}")
    rows, lines = (
        [],
        [machine(), "", "| measure | ratio | target | | measured |", "|---|---|---|---|---|"],
    )
    print("\n".join(lines), flush=True)
    for name in arguments.suites or SUITES:
        with tempfile.TemporaryDirectory() as folder, private_domain():
            for row in SUITES[name](Path(folder), arguments.repeats):
                rows.append(row)
                print(line(row), flush=True)
    (results := ROOT / "benchmarks/results").mkdir(exist_ok=True)
    (results / "bench.md").write_text("\n".join([*lines, *map(line, rows), ""]))
    draw(rows, results / "bench.png")
    print(f"\nThe table and a chart are in {results}")


main()
