"""A LangChain chain, run against a scripted model that is wrong every fourth time. No key is needed."""

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI

from entropy import Case, Dataset, Suite, from_langchain
from entropy_testing import ModelServer, Reply

with ModelServer(script=lambda request: Reply("Oslo" if request.number % 4 else "Bergen")) as server:
    model = ChatOpenAI(model="scripted", base_url=f"{server.url}/v1", api_key="dummy")
    chain = ChatPromptTemplate.from_template("Name the capital of {country}.") | model | StrOutputParser()

    results = Suite().run(from_langchain(chain), Dataset([Case("Norway", expected="Oslo")]), trials=20)

print(f"With a scripted model:\n{results}")
