"""`fibril-sim compare`, and its statistics against SciPy's."""

import random

import pytest
from scipy import stats

from fibril_sim_py.sweep.statistics import MAX_EXACT_PAIRS, sign_test, signed_rank_test

from scenarios import NO_COLLISION, box, reaches, rows, yard
from support import ROOT, cli, sized


@pytest.mark.parametrize("seed", range(sized(8, 100)))
def test_the_chances_are_scipy_s(seed):
    draw = random.Random(seed)
    distinct = [draw.gauss(-0.2, 1) for _ in range(draw.randint(2, 45))]
    tied = [draw.randint(-3, 2) for _ in range(draw.randint(2, 7))] + [1, -1]
    many = [round(draw.gauss(-0.05, 1), 1) for _ in range(2 * MAX_EXACT_PAIRS)]
    every_sign = stats.PermutationMethod(n_resamples=2**9)
    for changes, method in ((distinct, "exact"), (tied, every_sign), (many, "approx")):
        nonzero = list(filter(None, changes))
        expected = stats.wilcoxon(nonzero, alternative="less", method=method).pvalue
        assert signed_rank_test(changes) == pytest.approx(expected, rel=1e-9)
        falls = sum(change < 0 for change in changes)
        expected = stats.binomtest(falls, len(nonzero), alternative="greater").pvalue
        assert sign_test(changes) == pytest.approx(expected, rel=1e-9)
    assert sign_test([0, 0]) == signed_rank_test([0, 0]) == 1


def sweep(folder, name, speed_mps, *options, status=0):
    """The rover must get 0.2 m on within a second, and a wall stands somewhere beyond that."""
    wall = box("wall", {"uniform": [0.7, 0.9]})
    ahead = [{"at_s": 0, "device": "base", "value": {"vx_mps": speed_mps}}]
    path = yard(folder, inputs=ahead, objects=[wall], expect=[reaches(0.3, 1), NO_COLLISION])
    words = "--duration", 1, "--seeds", 8, "--out", folder / name, *options
    return cli("sweep", path, *words, status=status)


def test_a_planted_change_is_found_with_its_seeds_and_the_same_sweep_is_no_change(tmp_path):
    for name, speed_mps, status in (
        ("a", 0.4, 0),
        ("same", 0.4, 0),
        ("slow", 0.3, 0),
        ("fast", 0.7, 1),
    ):
        sweep(tmp_path, name, speed_mps, status=status)
    a = tmp_path / "a"
    assert "no difference in 8 pairs of runs" in cli("compare", a, tmp_path / "same")
    slower = cli("compare", a, tmp_path / "slow", status=1)
    assert "B is worse: expect[0] (fibril_sim/reaches) margin has fallen, most in seed" in slower
    assert "newly failing" not in slower
    failed = [
        f"seed {row['seed']}" for row in rows(tmp_path / "fast") if row["outcome"] == "failed"
    ]
    assert 0 < len(failed) < 8
    page = tmp_path / "change.html"
    faster = cli("compare", a, tmp_path / "fast", "--out", page, status=1)
    assert f"it fails where A never did: {'; '.join(failed[:5])}" in faster
    assert all(f"<td>{seed}<td>expect[1]" in page.read_text() for seed in failed)
    assert f"newly passing: {len(failed)}" in cli("compare", tmp_path / "fast", a, status=1)


def table(folder, outcomes, message="", first_seed=0):
    folder.mkdir()
    lines = ["run,seed,outcome,time_s,state_digest,trace,message"]
    for run, letter in enumerate(outcomes):
        outcome = {"p": "passed", "f": "failed", "e": "error"}[letter]
        lines.append(f"{run},{first_seed + run},{outcome},1.0,0,,{message}")
    (folder / "results.csv").write_text("\n".join(lines))
    return folder


@pytest.mark.parametrize(
    ("after", "status", "words"),
    [
        ("pffppppp", 0, "not worse beyond chance"),
        ("ffffefpp", 1, "it fails more often: seed 1; seed 2; seed 3; seed 4; seed 5"),
        ("fffffppp", 0, "newly failing: 4 (p = 0.062)"),
        ("fp", 0, "has 6 runs, left out here: seed 2"),
    ],
)
def test_more_failures_count_only_beyond_chance(tmp_path, after, status, words):
    folders = table(tmp_path / "a", "fppppppp"), table(tmp_path / "b", after, "</table><script>")
    assert words in cli("compare", *folders, "--out", tmp_path / "c.html", status=status)
    assert "<script>" not in (tmp_path / "c.html").read_text()


def test_what_cannot_be_compared_is_bad_input(tmp_path):
    a = table(tmp_path / "a", "pp")
    assert "has no results.csv" in cli("compare", a, tmp_path, status=2)
    assert "no run is in both" in cli(
        "compare", a, table(tmp_path / "b", "p", first_seed=7), status=2
    )
    assert "results.csv:2" in cli("compare", a, table(tmp_path / "c", "p", "one,two"), status=2)


def test_a_sweep_of_the_second_release_is_compared():
    stored = ROOT / "test/fixtures/second_release/sweep/results"
    assert "no difference" in cli("compare", stored, stored)


@pytest.mark.slow
def test_a_sweep_gives_a_rate_for_each_value_and_can_keep_every_trace(tmp_path):
    grid = "--grid", "inputs.0.value.vx_mps=0.05,0.4", "--keep-traces"
    printed = sweep(tmp_path, "out", 0, *grid, status=1)
    for text in (printed, (tmp_path / "out/index.html").read_text()):
        assert "ith inputs.0.value.vx_mps=0.05: 0.0%, between 0.0% and 32.4%" in text
        assert "ith inputs.0.value.vx_mps=0.4: 100.0%, between 67.6% and 100.0%" in text
    passed = next(row for row in rows(tmp_path / "out") if row["outcome"] == "passed")
    assert "identical" in cli("replay", tmp_path / "out" / passed["trace"])
