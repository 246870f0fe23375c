"""A few seeds of `make campaign`, and bugs planted to show that each of its checks can fail."""

import re
import shutil
import sys

import pytest

from support import ROOT


@pytest.fixture
def campaign(processes):
    def run(*options, status):
        process = processes.start(sys.executable, "-m", "campaign", *options, cwd=ROOT)
        assert process.wait(300) == status, process.output
        for folder in re.findall("its files are in (.*)", process.output):
            shutil.rmtree(folder)
        return process.output

    return run


def test_seeds_with_each_fault_pass(campaign):
    assert campaign("--seeds", 8, status=0).partition("Faults: ")[2].count(",") == 4


@pytest.mark.release
def test_live_seeds_pass(campaign):
    pytest.importorskip("rclpy")
    assert "2 of 2 seeds passed" in campaign("--first", 6, "--seeds", 2, "--live", status=0)


def test_each_planted_bug_is_found_and_its_seed_repeats_the_failure(campaign):
    plants = ["unrecorded-input", "late-digests", "lost-frames", "lost-command", "lost-sample"]
    options = [word for plant in (*plants, plants[-1]) for word in ("--plant", plant)]
    found = re.findall(
        "FAILED: (.*)", campaign("--first", 87, "--seeds", 1, "--jobs", 1, *options, status=1)
    )
    complaints = [
        "the replay differs",
        "the trace is refused",
        "the outputs and",
        "the commands and",
    ]
    for failure, words in zip(found, [*complaints, *["the samples of"] * 2], strict=True):
        assert failure.startswith(words)
    assert found[-1] == found[-2]


@pytest.mark.release
def test_seeds_with_a_stack_pass_and_would_not_on_the_machine_s_clock(campaign):
    pytest.importorskip("rclpy")
    assert campaign("--seeds", 8, "--stack", status=0).partition("Faults: ")[2].count(",") == 4
    printed = campaign("--first", 2, "--seeds", 1, "--stack", "--plant", "machine-clock", status=1)
    assert "the outputs of the two runs differ" in printed
