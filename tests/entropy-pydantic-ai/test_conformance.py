import pytest
from pydantic_ai import UsageLimits

from entropy_testing import Conformance
from pydantic_ai_agents import build, make
from tool_loop_checks import ToolLoopChecks


@pytest.mark.parametrize("check", Conformance(build).checks, ids=str)
def test_conformance(check):
    check()


class TestToolLoop(ToolLoopChecks):
    package, framework = "entropy_pydantic_ai", "pydantic_ai"
    make = staticmethod(make)

    def cap(self, calls):
        return {"usage_limits": UsageLimits(request_limit=calls)}
