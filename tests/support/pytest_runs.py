"""Run pytest on a test file given as text."""

import textwrap

# pytester unloads what a run imports, which these do not survive.
import importlib_metadata  # noqa: F401
import numpy.random  # noqa: F401
import scipy.special  # noqa: F401

_IMPORTS = "import asyncio, time, unittest\nimport pytest\nfrom entropy import *\n"


def run(pytester, source, *arguments, asyncio=False):
    """Gives pytest's result, with the reports and the test module."""
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function" if asyncio else "[pytest]")
    pytester.makepyfile(test_it=_IMPORTS + textwrap.dedent(source))
    without = ["anyio", "hypothesispytest", "langsmith_plugin", "cacheprovider", *["asyncio"] * (not asyncio)]
    result = pytester.runpytest_inprocess(*(f"-pno:{name}" for name in without), "--strict-markers", "-ra", *arguments)
    result.text = result.stdout.str()
    items = result.reprec.getcalls("pytest_itemcollected")
    result.module = items[0].item.module if items else None
    teardowns = [report for report in result.reprec.getreports("pytest_runtest_logreport") if report.when == "teardown"]
    result.figures = [dict(report.user_properties) for report in teardowns]
    return result
