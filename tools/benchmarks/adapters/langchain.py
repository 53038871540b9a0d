"""A LangChain chain, which has no tool loop, and the usual way to call it."""

from typing import Any

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from pydantic import SecretStr


def build(url: str) -> Any:
    model = ChatOpenAI(model="gpt-4o-mini", base_url=f"{url}/v1", api_key=SecretStr("dummy"))
    return ChatPromptTemplate([("system", "Be concise."), ("human", "{input}")]) | model | StrOutputParser()


async def direct(agent: Any, text: str) -> str:
    return str(await agent.ainvoke({"input": text}))
