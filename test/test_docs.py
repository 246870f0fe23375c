"""Runs the examples of the README and the manual, and checks their links."""

import os
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from support import CONFIG, QUICK_START, ROOT, cli, install, run_pytest, sized

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+) ?(.*?)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if {"python", "console"} & {b[0] for b in blocks(p)}],
    ids=lambda p: p.name,
)
def test_the_examples_run(page, tmp_path, domain, monkeypatch):
    for needed, word in (
        ("iceoryx2", "fibril_sim_py.ipc"),
        ("matplotlib", "$ fibril-sim trace plot"),
    ):
        if word in page.read_text():
            pytest.importorskip(needed)
    for setting in sized([], QUICK_START):
        monkeypatch.delenv(setting)
    (tmp_path / "config").symlink_to(CONFIG)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    for language, option, text in blocks(page):
        kind, _, name = option.partition("=")
        if kind == "title":
            (tmp_path / name).write_text(text)
            if name.startswith("test_"):
                assert " passed" in (printed := run_pytest(tmp_path, name)), printed
                assert "failed" not in printed, printed
            if name == "pyproject.toml":
                groups = tomllib.loads(text)["project"]["entry-points"].items()
                install(tmp_path, "example", **{k.rpartition(".")[2]: v for k, v in groups})
        elif kind == "from":
            assert text == (ROOT / name).read_text()
        elif language == "python":
            result = subprocess.run(
                [sys.executable, "-c", text], capture_output=True, text=True, timeout=100
            )
            assert result.returncode == 0, result.stderr
        elif language == "console":
            for command, *lines in (part.splitlines() for part in text.split("$ fibril-sim ")[1:]):
                printed = cli(*shlex.split(command), status=int(name) if kind == "status" else 0)
                assert all(line in printed for line in lines), printed


def test_the_driver_example_runs_against_the_live_node(start_node, processes, tmp_path):
    pytest.importorskip("iceoryx2")
    from support import read_yaml, write_yaml

    name, manifest = f"docs-{tmp_path.stat().st_ino}", read_yaml(CONFIG / "drivers/simulation.yaml")
    (tmp_path / "demo").symlink_to(CONFIG / "demo")
    (tmp_path / "drivers").mkdir()
    start_node(
        write_yaml(tmp_path / "drivers/m.yaml", manifest | {"runtime": {"server_name": name}})
    )
    example = next(
        text for _, option, text in blocks(ROOT / "docs/guides/drivers.md") if "driver.py" in option
    )
    assert (
        "OdometrySample"
        in processes.python(example.replace("rover", name) + "print(output)").finish()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_each_link_leads_somewhere(page):
    for target in re.findall(r"\]\(([^)]+)\)", page.read_text()):
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                heading.lower().replace(" ", "-").replace("'", "") for heading in headings
            ], target


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_each_file_that_a_contributor_is_sent_to_exists(page):
    named = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs" / page).read_text())
    assert named
    assert [
        n for n in named if not (ROOT / "fibril_sim_py" / n).exists() and not (ROOT / n).exists()
    ] == []
