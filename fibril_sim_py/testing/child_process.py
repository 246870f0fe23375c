"""Runs one test again in a process of its own, which has the library that virtual time needs.

The child is pytest with the same options. It writes its reports to a file, and the parent shows
them as its own.
"""

import builtins
import json
import os
import subprocess
import warnings
from pathlib import Path

import pytest

from ..subprocesses import die_with, python_command

_REQUEST = "FIBRIL_SIM_TEST"
_MAX_SHOWN_CHARACTERS = 4000
_FIRST_ENVIRONMENT = dict(os.environ)  # The child makes any later changes itself.


def run_in_child(item: pytest.Item, scratch: Path) -> pytest.TestReport:
    """Run a test in a child process, and give the report of its call or of its first failure."""
    from ..stack.preload import simulator_environment

    config = item.config
    results = scratch / "results.jsonl"
    results.touch()
    # The child must leave the parent's own files alone.
    options = [f"--basetemp={scratch / 'tmp'}", "-qq", "--no-header", "--no-summary"]
    for plugin, option in (
        ("xdist", "--numprocesses=0"),
        ("junitxml", "--junitxml="),
        ("cacheprovider", f"--override-ini=cache_dir={scratch / 'cache'}"),
    ):
        if config.pluginmanager.hasplugin(plugin):
            options.append(option)
    request = json.dumps([os.getpid(), str(item.path), item.nodeid, str(results)])
    is_interactive = config.getoption("usepdb") or config.getoption("capture") == "no"
    capture = config.pluginmanager.getplugin("capturemanager")
    with (scratch / "output").open("w+", errors="replace") as output:
        if capture and is_interactive:
            capture.suspend_global_capture(in_=True)
        try:
            status = subprocess.call(
                python_command("pytest", *config.invocation_params.args, *options),
                cwd=config.invocation_params.dir,
                env=simulator_environment(_FIRST_ENVIRONMENT) | {_REQUEST: request},
                stdout=None if is_interactive else output,
                stderr=None if is_interactive else output,
            )
        finally:
            if capture and is_interactive:
                capture.resume_global_capture()
        output.seek(0)
        printed = output.read(_MAX_SHOWN_CHARACTERS)
    reports = _read_results(config, results)
    if status == pytest.ExitCode.NO_TESTS_COLLECTED and not reports:
        advice = "give its parameters ids that are the same each time"
        pytest.fail(
            f"virtual time makes this test again, and found none of its id; {advice}", False
        )
    not_passed = [report for report in reports if not report.passed]
    if not not_passed and [report.when for report in reports] != ["setup", "call", "teardown"]:
        pytest.fail(f"the test's own process ended with status {status}\n{printed}", pytrace=False)
    report = not_passed[0] if not_passed else reports[1]
    item.user_properties[:] = [(name, value) for name, value in reports[-1].user_properties]
    report.nodeid = item.nodeid
    report.when = "call"
    return report


def _read_results(config: pytest.Config, results: Path) -> list[pytest.TestReport]:
    """Give the child's reports, and issue its warnings."""
    reports = []
    for data in map(json.loads, results.read_text().splitlines()):
        if "warning" in data:
            warnings.warn_explicit(
                data["warning"],
                getattr(builtins, data["kind"], UserWarning),
                data["file"],
                data["line"],
            )
            continue
        if isinstance(data["longrepr"], list):  # A skip's place and reason are a tuple.
            data["longrepr"] = tuple(data["longrepr"])
        reports.append(config.hook.pytest_report_from_serializable(config=config, data=data))
    return reports


def configure_child(config: pytest.Config) -> None:
    """Have pytest run only the one test, if this process is such a child."""
    if request := os.environ.pop(_REQUEST, ""):
        parent, path, test_id, results = json.loads(request)
        die_with(parent)
        config.args = [path]
        config.pluginmanager.register(_Reporter(config, test_id, Path(results)))


class _Reporter:
    """Selects one test in the child, and writes its reports and warnings for the parent."""

    def __init__(self, config: pytest.Config, test_id: str, results: Path) -> None:
        self._config = config
        self._test_id = test_id
        self._results = results

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        # pytest-xdist adds the name of a test's group to its id.
        ids = self._test_id, self._test_id.rpartition("@")[0]
        items[:] = [item for item in items if item.nodeid in ids][:1]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._write(
            self._config.hook.pytest_report_to_serializable(config=self._config, report=report)
        )

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        if when == "runtest":
            place = {"file": warning_message.filename, "line": warning_message.lineno}
            self._write(
                {
                    "warning": str(warning_message.message),
                    "kind": warning_message.category.__name__,
                    **place,
                }
            )

    def _write(self, data: object) -> None:
        with self._results.open("a") as file:
            print(json.dumps(data, default=str), file=file)
