"""A framework that an adapter cannot drive is refused, and never scored."""

from contextlib import nullcontext

import pytest

import entropy
from entropy import BaseAdapter, Case, Suite, from_factory
from entropy.sdk import UnsupportedFramework, require_attributes, require_framework, values_named_by
from entropy_core.closures import closure_of
from forks import FORK


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution's metadata ahead of what is really installed."""

    def write(name, version, *needs):
        folder = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {need}" for need in needs)]
        (folder / "METADATA").write_text("\n".join(["Metadata-Version: 2.1", *lines]))
        monkeypatch.syspath_prepend(tmp_path)

    require_framework.cache_clear()
    yield write
    require_framework.cache_clear()


@pytest.mark.parametrize(("version", "refused"), [("1.9.9", True), ("1.10", False), ("1.11rc1", False)])
def test_the_floor_is_read_from_the_adapters_metadata(install, version, refused):
    install("my-adapter", "1", "My_Framework>=1.10; extra == 'framework'", "absent>=1", "pydantic>=99")
    install("my-framework", version)
    refusal = pytest.raises(UnsupportedFramework, match='1.9.9 is installed.*Install "My_Framework>=1.10"')
    with refusal if refused else nullcontext():
        require_framework("my-adapter", "my-framework", "absent")


FLOORED = {
    "current": [
        ("from_a2a", "a2a-sdk"),
        ("from_anthropic", "anthropic"),
        ("from_autogen", "autogen-agentchat"),
        ("from_claude_agent", "claude-agent-sdk"),
        ("from_dspy", "dspy"),
        ("from_google_adk", "google-adk"),
        ("from_langchain", "langchain"),
        ("from_langgraph", "langgraph"),
        ("from_mcp", "mcp"),
        ("from_openai", "openai-agents"),
        ("from_pydanticai", "pydantic-ai-slim"),
        ("from_smolagents", "smolagents"),
    ],
    "crew": [
        ("from_crewai", "crewai"),
        ("from_llamaindex", "llama-index-core"),
        ("from_llamaindex", "llama-index-workflows"),
        ("from_strands", "strands-agents"),
    ],
}


@pytest.mark.parametrize(("helper", "package"), FLOORED.get(FORK, []))
def test_each_adapter_refuses_an_old_framework_first_of_all(install, helper, package):
    install(package, "0.0.1")
    with pytest.raises(UnsupportedFramework, match=f"{package} 0.0.1 is installed"):
        getattr(entropy, helper)(None)


class Probing(BaseAdapter):
    async def _invoke(self, input_text, /, **context):
        require_attributes(self, "_gone")


@pytest.mark.parametrize("setup", [None, nullcontext])
@pytest.mark.parametrize("agent", [Probing(), from_factory(Probing)], ids=["bound", "factory"])
def test_a_framework_found_wanting_in_a_trial_ends_the_run_with_nothing_scored(agent, setup):
    with pytest.raises(UnsupportedFramework, match="has no _gone") as raised:
        Suite().run(agent, [Case("hi", expected="hi", setup=setup)], trials=3)
    assert not raised.value.results.trials


NEAR, INNER = object(), object()


def test_only_a_deep_walk_reaches_defaults_and_inner_functions():
    enclosed, default = object(), object()

    def tool(given=default):
        return enclosed, NEAR, lambda: INNER

    assert closure_of(tool) == {"enclosed": enclosed}
    assert values_named_by(tool) == [enclosed, NEAR]
    assert [value for value in values_named_by(tool, deep=True) if value] == [enclosed, (default,), NEAR, INNER]
