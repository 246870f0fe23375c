"""Each closed form is met as well as a first-order integrator can, and as the manual says."""

import re

import pytest

from support import ROOT
from validation import CASES, STEPS_S, worst

# In each case's unit, for a step of 1 ms. They may grow in proportion to the step.
BOUNDS = {
    "free_fall": 0.11,  # Euler's method falls further by one part in the number of steps.
    "pendulum_period": 0.01,
    "pendulum_energy": 0.25,
    "sliding": 0.2,
    "sticking": 0.05,
    "rolling": 0.1,
    "braking": 0.5,
    "held_load": 0.1,
    "dead_reckoning": 0.25,
}


def documented(name):
    text = (ROOT / "docs/reference/physics.md").read_text()
    (row,) = (line for line in text.splitlines() if line.startswith(f"| {name} |"))
    return dict(zip(STEPS_S, map(float, re.findall(r"\| ([\d.]+) (?:%|mm)", row)), strict=True))


@pytest.mark.release(but=9)
@pytest.mark.parametrize("step_s", STEPS_S)
@pytest.mark.parametrize("name", CASES, ids=lambda name: CASES[name][0].__name__)
def test_the_error_is_small_and_documented(tmp_path, name, step_s):
    case, _ = CASES[name]
    error = worst(tmp_path, case, step_s)
    assert error <= BOUNDS[case.__name__] * step_s / 0.001
    assert error <= documented(name)[step_s]
