"""The pytest plugin: the `fibril_sim` fixture. Until a test uses that, it imports nothing more."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from .._requirements import complaint

if TYPE_CHECKING:
    from .launcher import Launcher


_LAUNCHER = pytest.StashKey["Launcher"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "fibril_sim_traces", "where failed tests leave their traces", default="fibril-sim-traces"
    )


@pytest.fixture
def fibril_sim(request: pytest.FixtureRequest, tmp_path_factory: Any) -> Iterator["Launcher"]:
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
    """This comes after the test's function, and only if that has returned."""
    __tracebackhide__ = True
    if launcher := item.stash.get(_LAUNCHER, None):
        launcher._check_end()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and (launcher := item.stash.get(_LAUNCHER, None)):
        cause = call.excinfo.exconly() if call.excinfo else "the test failed"
        if commands := "\n".join(launcher._finish(cause)):
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection("replay this failure", commands)
            else:
                report.sections.append(("replay this failure", commands))
