import re

import pytest

from dspy_kit import react, translate
from entropy_testing import Conformance, get_weather

ALSO = ["wire", "no_wire", "tool_faults", "no_messages", "no_images", "refused_calls", "replay"]


def async_react(url):
    async def weather(city: str) -> str:
        return get_weather(city)

    weather.__name__ = "get_weather"
    return react(url, [weather])


CHECKS = [
    pytest.param(check, id=f"{make.__name__}-{check.name}")
    for make in (react, async_react)
    for check in Conformance(make, live_streams=False, also=ALSO, translate=translate).checks
    if make is react or re.search("inject|intercept|sent_again|concurrent|dropped|refused_call|wire_tokens", check.name)
]


@pytest.mark.parametrize("check", CHECKS)
def test_conformance(check):
    check()
