"""A chain whose model is in the process is known by the settings and the code that it holds."""

import pytest
from langchain_core.language_models import FakeListChatModel, SimpleChatModel
from langchain_core.prompts import ChatPromptTemplate

from entropy import Case, LogError, Suite


class Local(SimpleChatModel):
    word: str
    calls: int = 0

    @property
    def _llm_type(self):
        return "local"

    def _call(self, messages, *args, **kwargs):
        self.calls += 1
        return self.word


def build(make, prompt="Q: {input}", word="a", end="."):
    return ChatPromptTemplate.from_template(prompt) | make(word) | (lambda message: message.text + end)


@pytest.mark.parametrize("make", [lambda w: Local(word=w), lambda w: FakeListChatModel(responses=[w, "b", "c"])])
def test_it_resumes_after_running_and_when_rebuilt_but_not_after_an_edit(tmp_path, make):
    chain, options = build(make), {"log": tmp_path / "run.jsonl", "resume": True}
    for trials, same in enumerate([chain, chain, build(make)], 1):
        assert Suite().run(same, [Case("hi")], trials, **options)["passed"] == trials
    for edit in ({"prompt": "Question: {input}"}, {"word": "z"}, {"end": "!"}):
        with pytest.raises(LogError, match="the agent changed"):
            Suite().run(build(make, **edit), [Case("hi")], 4, **options)
