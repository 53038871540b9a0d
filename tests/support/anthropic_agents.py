from anthropic import AsyncAnthropic

from entropy import from_anthropic
from entropy_testing import get_weather


def make(url, tools=(get_weather,), prompt="Be concise.", kind=AsyncAnthropic, **options):
    client = kind(base_url=url, api_key="dummy", max_retries=0)
    return from_anthropic(client, model="claude-test", system=prompt, tools=tools, **options)
