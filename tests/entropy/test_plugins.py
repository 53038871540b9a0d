import json
import pickle
import sys
import textwrap

import pytest

from entropy import (
    Adapter,
    AdapterNotFound,
    AgentRun,
    Case,
    EntropyWarning,
    Suite,
    UsageError,
    adapter,
    find_adapter,
    from_import,
    hookimpl,
    list_adapters,
    register_plugin,
    wrap,
)
from entropy_core.adapters import finding
from processes import python


@pytest.fixture(autouse=True)
def registrations(monkeypatch):
    monkeypatch.setattr(finding, "_registered", {})


class Bot:
    def __call__(self, text):
        return "called"


def test_a_users_adapter_comes_before_custom():
    assert find_adapter(Bot()).name == "custom"

    @adapter("myfw")
    class Mine(Adapter):
        def match(self, agent):
            return isinstance(agent, Bot)

        def wrap(self, agent):
            return lambda text: AgentRun(run_id="", input=text, output="wrapped")

    assert (list_adapters()[0], list_adapters()[-1]) == ("myfw", "custom")
    assert find_adapter(Bot()).name == "myfw"
    assert find_adapter(Bot())()("x").output == "wrapped"
    assert Suite().run(Bot(), [Case("x", expected="wrapped")], trials=2)["passed"] == 2


def test_a_bound_agent_is_found_as_it_is():
    agent = wrap(str)
    assert find_adapter(agent)() is agent


@pytest.mark.parametrize(
    ("agent", "advice"), [(42, "No adapter knows a int"), (None, "Pass a function"), (Bot, "class")]
)
def test_an_unknown_object_is_refused(agent, advice):
    with pytest.raises(AdapterNotFound, match=advice):
        Suite().run(agent, [Case("x")])


def test_a_match_that_raises_is_named_once_and_skipped():
    @adapter("touchy")
    class Touchy(Adapter):
        def match(self, agent):
            raise RuntimeError("no")

        def wrap(self, agent):
            return agent

    with pytest.warns(EntropyWarning, match="touchy") as caught:
        assert [find_adapter(str).name for _ in range(2)] == ["custom", "custom"]
    assert len(caught) == 1


def install(folder, name, source):
    (folder / f"{name}.py").write_text(textwrap.dedent(source))
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[entropy]\n{name}-point = {name}\n")


def test_broken_plugins_are_named_and_the_rest_work(tmp_path):
    hook = "import entropy\n@entropy.hookimpl\ndef entropy_adapters"
    install(tmp_path, "unloadable", "import nowhere")
    install(tmp_path, "exiting", "raise SystemExit(1)")
    install(tmp_path, "raising", f"{hook}(): 1 / 0")
    install(tmp_path, "nameless", f"{hook}(): return [object()]")
    install(tmp_path, "misdeclared", f"{hook}(unknown): return []")
    install(tmp_path, "sound", f"from types import SimpleNamespace as S\n{hook}(): return [S(name='sound')]")
    done = python(
        """
        import json, warnings, entropy
        warnings.simplefilter("always")
        entropy.list_adapters()
        print(json.dumps([entropy.list_adapters(), [p.name for p in entropy.list_plugins() if p.error]]))
        """,
        cwd=tmp_path,
    )
    names, failed = json.loads(done.stdout)
    assert (names[0], names[-1]) == ("sound", "custom")
    assert failed == [f"{name}-point" for name in ("exiting", "misdeclared", "nameless", "raising", "unloadable")]
    assert [done.stderr.count(f'"{name}"') for name in failed] == [1] * 5


def test_listing_and_matching_load_nothing_heavy():
    done = python(
        """
        import sys, entropy
        assert "mcp" in entropy.list_adapters()
        entropy.find_adapter(print)
        assert not {"entropy._dataset", "entropy._results", "entropy_wire.wire"} & set(sys.modules)
        from entropy import *
        print(*{name.partition(".")[0] for name in sys.modules})
        """
    )
    heavy = "numpy scipy rich langchain_core langgraph agents openai anthropic crewai pydantic_ai autogen mcp jinja2"
    heavy += " autogen_agentchat autogen_core distributed opentelemetry httpx"
    assert set(done.stdout.split()) & set(heavy.split()) == set()


def test_an_observer_sees_each_trial_and_cannot_harm_the_run():
    seen = []

    class Watcher:
        @hookimpl
        def entropy_trial_finished(self, trial):
            seen.append(trial.index)

    class Vandal:
        @hookimpl
        def entropy_trial_finished(self, trial, agent_name):
            raise RuntimeError(f"{agent_name} {trial.index}")

    undo = [register_plugin(Watcher()), register_plugin(Vandal())]
    try:
        with pytest.warns(EntropyWarning, match="Vandal") as caught:
            assert Suite().run(str, [Case("x")], trials=3)["passed"] == 3
    finally:
        for unregister in undo:
            unregister()
    Suite().run(str, [Case("x")], trials=3)
    assert (seen, len(caught)) == ([0, 1, 2], 1)


def test_an_imported_agent_travels_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "json.py").write_text("import threading\nlock = threading.Lock()\nagent = lambda x: bool(lock)")
    agent = from_import("json.py:agent", tmp_path)
    assert pickle.loads(pickle.dumps(agent))("x").output is True
    assert sys.modules["json"] is json
    for target, message in [("json.py", "module:agent"), ("json.py:bot", "found: .*agent"), ("no.py:a", "no file")]:
        with pytest.raises(UsageError, match=message):
            from_import(target, tmp_path)


def test_a_folder_that_hides_an_installed_package_is_named(tmp_path):
    (tmp_path / "hypothesis").mkdir()
    (tmp_path / "hypothesis/__init__.py").touch()
    (tmp_path / "bot.py").write_text("from hypothesis import given")
    done = python("import entropy; entropy.from_import('bot.py:agent')", cwd=tmp_path, check=False)
    assert f"Your {tmp_path / 'hypothesis'} hides the installed package `hypothesis`" in done.stderr
