from functools import partial

import pytest
from anthropic import Anthropic

from anthropic_agents import make
from entropy_testing import Conformance
from tool_loop_checks import ToolLoopChecks


@pytest.mark.parametrize("check", Conformance(make).checks, ids=str)
def test_an_async_client_conforms(check):
    check()


@pytest.mark.parametrize("check", Conformance(partial(make, kind=Anthropic)).checks, ids=str)
def test_a_sync_client_conforms(check):
    check()


class TestAsyncClient(ToolLoopChecks):
    package, framework = "entropy_anthropic", "anthropic"
    make = staticmethod(make)

    def cap(self, calls):
        return {"max_model_calls": calls}


class TestSyncClient(TestAsyncClient):
    make = staticmethod(partial(make, kind=Anthropic))
    test_importing_and_listing_load_no_framework = None
