"""Provides pytest's `fibril_sim` fixture. It imports nothing more until a test uses the fixture."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from .._requirements import complaint
from .child_process import configure_child, run_in_child

if TYPE_CHECKING:
    from .launcher import Launcher


_LAUNCHER = pytest.StashKey["Launcher"]()
_CHILD_REPORT = pytest.StashKey[pytest.TestReport]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "fibril_sim_traces", "where failed tests leave their traces", default="fibril-sim-traces"
    )


def pytest_configure(config: pytest.Config) -> None:
    configure_child(config)


@pytest.fixture
def fibril_sim(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["Launcher"]:
    """Starts simulations for one test, and keeps their traces if it fails."""
    if advice := complaint():
        pytest.fail(advice, pytrace=False)
    from .launcher import Launcher

    kept = request.config.rootpath / request.config.getini("fibril_sim_traces")
    scratch = tmp_path_factory.mktemp("fibril_sim")
    launcher = Launcher(request.path.parent, scratch, kept, request.node.nodeid)
    request.node.stash[_LAUNCHER] = launcher
    yield launcher
    launcher._finish("")


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Judge the test's simulations. This runs after its function, and only if that has returned."""
    __tracebackhide__ = True
    if (launcher := item.stash.get(_LAUNCHER, None)) and not launcher._needs_child:
        launcher._check_end()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, Any, None]:
    """Let a test get to its call, if a fixture of it has asked for a process of its own."""
    outcome = yield
    if _needs_child(item):
        outcome.force_result(None)


@pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_call")
def pytest_runtest_call_in_child(item: pytest.Item) -> Generator[None, Any, None]:
    """Make the test again in a process of its own, if it has asked for one."""
    outcome = yield
    if _needs_child(item):
        try:
            item.stash[_CHILD_REPORT] = run_in_child(item, item.stash[_LAUNCHER]._scratch)
        except BaseException as error:
            outcome.force_exception(error)
        else:
            outcome.force_result(None)


def _needs_child(item: pytest.Item) -> bool:
    return _LAUNCHER in item.stash and item.stash[_LAUNCHER]._needs_child


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: "pytest.CallInfo[None]"
) -> Generator[None, Any, None]:
    """End the simulations of a failed test, and add their replay commands to its report."""
    outcome = yield
    report = outcome.get_result()
    if _CHILD_REPORT in item.stash:
        outcome.force_result(item.stash[_CHILD_REPORT])
        del item.stash[_CHILD_REPORT]
    elif report.failed and (launcher := item.stash.get(_LAUNCHER, None)):
        cause = call.excinfo.exconly() if call.excinfo else "the test failed"
        if commands := "\n".join(launcher._finish(cause)):
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("replay this failure", commands)
            else:
                report.sections.append(("replay this failure", commands))
