"""The rules of the suite itself: which skips CI allows, and what waits for a release."""

import shutil

import pytest

from support import ROOT, run_pytest

pytestmark = pytest.mark.slow
SKIPS = """
import pytest
def test_listed(): pytest.skip("there is no ffmpeg")
def test_unlisted(): pytest.importorskip("no_such_module")
"""
CASES = """
import pytest
@pytest.mark.release(but=2)
@pytest.mark.parametrize("case", range(5))
def test_cases(case): pass
@pytest.mark.release
def test_proof(): pass
@pytest.mark.slow
def test_slow(): pass
"""


def run_beside_our_conftest(folder, *arguments):
    shutil.copy(ROOT / "test/conftest.py", folder)
    return run_pytest(folder, "-o", f"pythonpath={ROOT / 'test'}", *arguments)


def test_a_skip_that_is_not_listed_fails_in_ci(tmp_path):
    (tmp_path / "test_a.py").write_text(SKIPS)
    (tmp_path / "test_b.py").write_text("import pytest; pytest.importorskip('no_such_module')")
    report = run_beside_our_conftest(tmp_path, "--ci", "--continue-on-collection-errors")
    assert "1 failed, 1 skipped, 1 error" in report


@pytest.mark.release
def test_a_release_runs_what_the_daily_suite_leaves_out(tmp_path, monkeypatch):
    (tmp_path / "test_a.py").write_text(CASES)
    monkeypatch.delenv("FIBRIL_SIM_TEST_RELEASE", raising=False)
    assert "2 passed, 5 deselected" in run_beside_our_conftest(tmp_path)
    assert "3 passed, 4 deselected" in run_beside_our_conftest(tmp_path, "--ci")
    monkeypatch.setenv("FIBRIL_SIM_TEST_RELEASE", "1")
    assert "7 passed" in run_beside_our_conftest(tmp_path)
