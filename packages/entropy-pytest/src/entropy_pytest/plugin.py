"""The entry point. Every pytest run loads it, so EntroPy is imported only for a test that uses it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from asyncio import Runner

    from entropy import Suite

_REFUSAL = pytest.StashKey[str]()
_RUNNER: pytest.StashKey[Runner] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("entropy").addoption(
        "--entropy-seed", type=int, metavar="N", help="the seed of every marked test and of entropy_suite"
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "entropy(trials=100, min_success=0.8, confidence=0.95, on_inconclusive='fail', retries=2, seed=None): "
        "repeat the test as independent trials, until its success rate is known to be above or below min_success.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    if not isinstance(item, pytest.Function) or item.get_closest_marker("entropy") is None:
        return None
    from entropy import UsageError

    from ._settings import settings_of
    from ._trials import Repetition

    try:
        settings = settings_of(item)
    except UsageError as error:
        item.stash[_REFUSAL] = f"@pytest.mark.entropy on {item.name}: {error}"
        return None
    if item.config.getoption("setuponly", False):
        return None
    Repetition(item, nextitem, settings).run()
    return True


def pytest_runtest_setup(item: pytest.Item) -> None:
    if _REFUSAL in item.stash:
        pytest.fail(item.stash[_REFUSAL], pytrace=False)


def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    """Run a marked async test that no other plugin has taken. All share a loop, since clients bind to their first."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj) or pyfuncitem.get_closest_marker("entropy") is None:
        return None
    import asyncio

    config = pyfuncitem.config
    if _RUNNER not in config.stash:
        # With a factory, the runner leaves the thread's current loop alone, which other tests may rely on.
        config.stash[_RUNNER] = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        config.add_cleanup(config.stash[_RUNNER].close)
    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    config.stash[_RUNNER].run(pyfuncitem.obj(**arguments), context=copy_context())
    return True


@pytest.fixture
def entropy_suite(request: pytest.FixtureRequest) -> Callable[..., Suite]:
    """Call it as you would ``entropy.Suite``. The figures of each run go to the terminal summary and JUnit XML."""
    from ._suite import ReportingSuite

    return partial(ReportingSuite, request.node)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    lines = [
        (report.nodeid, str(value) if name == "entropy.failures" else f"{report.nodeid}  {value}")
        for reports in terminalreporter.stats.values()
        for report in reports
        if isinstance(report, pytest.TestReport) and report.when == "teardown"
        for name, value in report.user_properties
        if str(name).startswith("entropy.") and name.endswith((".summary", ".failures"))
    ]
    if lines:
        terminalreporter.section("entropy")
        for _, line in sorted(lines, key=lambda entry: entry[0]):
            terminalreporter.line(line)
