"""Noise that is drawn in blocks."""

import itertools
import subprocess
import sys

from fibril_sim_py.core.math.rng import normal_triples, stream

from support import ARENA


def test_blocks_give_the_numbers_of_single_draws():
    single, in_blocks = (stream(1, 0, "imu", "noise") for _ in range(2))
    expected = [tuple(0.3 * single.standard_normal(3)) for _ in range(600)]
    assert list(itertools.islice(normal_triples(in_blocks, 0.3), 600)) == expected


COLLECT = """
import gc, sys
from fibril_sim_py import SimulationInstance, load_plan
for _ in range(3):
    instance = SimulationInstance(load_plan(sys.argv[1]))
    for _ in range(20):
        instance.step()
    del instance
    gc.collect()
"""


def test_a_simulation_is_collected_in_the_middle_of_a_block():
    result = subprocess.run([sys.executable, "-c", COLLECT, ARENA], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
