"""The model is behind the remote agent, where no adapter can see it, so the suite is told that there is none."""

import pytest

from entropy_testing import Conformance


def checks(make_agent):
    return Conformance(make_agent, model=False, tools=False, also=["no_messages"]).checks


@pytest.mark.parametrize("name", [check.name for check in checks(None)])
def test_conformance(name, host):
    (check,) = [check for check in checks(lambda url: host.agent().card) if check.name == name]
    check()
