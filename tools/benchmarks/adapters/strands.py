"""The weather agent on Strands, with Bedrock's API."""

import boto3  # type: ignore[import-untyped]
from strands import Agent, tool
from strands.models import BedrockModel

from entropy_testing import get_weather


def build(url: str) -> Agent:
    session = boto3.Session(aws_access_key_id="dummy", aws_secret_access_key="dummy", region_name="us-east-1")
    model = BedrockModel(model_id="amazon.nova-lite-v1:0", boto_session=session, endpoint_url=url)
    return Agent(model, tools=[tool(get_weather)], system_prompt="Be concise.", callback_handler=None)


async def direct(agent: Agent, text: str) -> str:
    agent.messages.clear()  # or each call would carry all the earlier ones
    return str(await agent.invoke_async(text)).strip()
