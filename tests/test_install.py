"""Install the project as its users do, outside the checkout. These tests reach the package index."""

import json
import re
import shlex
import shutil
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from entropy import Results, __version__
from entropy._extras import FRAMEWORKS
from entropy_testing import Fault, ModelServer, Reply, Usage
from forks import ROOT
from processes import run

pytestmark = pytest.mark.timeout(900)
SIBLINGS = [folder.name.removeprefix("entropy-") for folder in sorted(ROOT.glob("packages/entropy-*"))]
EXTRAS = [name for name in SIBLINGS if name not in ("core", "wire")]
CASES = "[Case('hi', expected='hi')]"
# What to run with each extra that has no example script in the docs.
PROOFS = {
    "cli": "from entropy_cli import main; main(['adapters'])",
    "cost": f"assert Suite().run(lambda x: record(LLMCall('gpt-4o', '', '', 9, 9)), {CASES})['cost'] > 0",
    "dask": f"assert Suite(executor='dask').run(str, {CASES})['passed'] == 10",
    "import": "open('t.json', 'w').write('[{\"task_id\": 1, \"reward\": 1, \"traj\": []}]'); "
    "assert Results.load('t.json')['passed'] == 1",
    "otel": "import entropy_otel, opentelemetry.trace; assert not any(p.error for p in list_plugins())",
    "parquet": "import pyarrow.parquet as p, pyarrow; p.write_table(pyarrow.table({'input': ['hi']}), 'c.parquet'); "
    "assert Dataset.load('c.parquet')[0].input == 'hi'",
    "report": f"assert '100' in Suite().run(str, {CASES})._repr_html_()",
    "simulate": f"from entropy_simulate import *; assert robustness(str, {CASES}, 1).reached['reformatted'] == 1",
    "testing": "from entropy_testing import ModelServer\nwith ModelServer() as server: assert server.url",
    "xlsx": "import openpyxl; b = openpyxl.Workbook(); b.active['A1'], b.active['A2'] = 'input', 'hi'; "
    "b.save('c.xlsx'); assert Dataset.load('c.xlsx')[0].input == 'hi'",
    "yaml": "open('c.yaml', 'w').write('- input: hi'); assert Dataset.load('c.yaml')[0].input == 'hi'",
}
REPLAY = f"""
import urllib3
from entropy_replay import *
from entropy_testing import ModelServer, Reply
def agent(text):
    body = dict(model="m", messages=[dict(role="user", content=text)])
    return urllib3.request("POST", url, json=body).json()["choices"][0]["message"]["content"]
with ModelServer(script=lambda talk: Reply("hi")) as server:
    url = server.url + "/v1/chat/completions"
    first = Suite().run(agent, {CASES})
assert replay(agent, {CASES}, first)["passed"] == 10
"""


@pytest.fixture(autouse=True)
def quick_and_private(monkeypatch, tmp_path_factory):
    """pip would compile every file of every framework, and CrewAI keeps databases in the user's data folder."""
    monkeypatch.setenv("PIP_COMPILE", "false")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """The work tree as a repository of its own, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheels(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--all-packages", "--out-dir", folder, cwd=clone)
    return folder


class Environment:
    def __init__(self, place, folder):
        self.folder, self.python = folder, place / "bin/python"
        run("uv", "venv", "--python", sys.executable, place)

    def uv(self, *requirements):
        run("uv", "pip", "install", "--python", self.python, *requirements, cwd=self.folder)

    def pip(self, *arguments):
        run(self.python, "-m", "pip", *arguments, cwd=self.folder)

    def run(self, source):
        return run(self.python, "-c", f"from entropy import *\n{source}", cwd=self.folder).stdout


@pytest.fixture
def environment(tmp_path, tmp_path_factory, monkeypatch):
    """An empty one, always at the same place, so that what several tests install is compiled once."""
    base = tmp_path_factory.getbasetemp()
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(base / "bytecode"))
    yield Environment(base / "env", tmp_path)
    shutil.rmtree(base / "env")


@pytest.fixture
def index():
    """A package index that has nothing. An installer that is given it asks it for every name that it looks up."""

    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path.strip("/"))
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Empty) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


# The slowest tests come first, so that no worker is left to finish alone.
def test_the_readmes_first_command_works_in_a_fresh_clone(clone, tmp_path):
    command = re.search(r"```sh\n(.+)\n", (clone / "README.md").read_text(encoding="utf-8"))[1]
    run("git", "clone", clone, tmp_path)
    said = run("bash", "-c", command, cwd=tmp_path, timeout=800)
    assert "Success" in said.stdout
    assert "SCRIPTED" in said.stderr
    assert "refund" in (tmp_path / "report.html").read_text(encoding="utf-8")
    shutil.rmtree(tmp_path / ".venv")


@pytest.mark.parametrize("route", ["path", "git", "wheels"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_install_asks_no_index_for_our_names_and_finds_a_third_partys_adapter(
    installer, route, clone, environment, index, request
):
    environment.uv("pip", "langchain", "langchain-openai", "numpy", "scipy", "rich")  # uv is quicker at these
    if route == "wheels":
        folder = request.getfixturevalue("wheels")
        named = (
            f"{folder}/entropy{name}-{__version__}-py3-none-any.whl" for name in ("", "_core", "_wire", "_langchain")
        )
        target = [next(named) + "[langchain]", *named]
    else:
        target = [f"{clone}[langchain]" if route == "path" else f"entropy[langchain] @ git+file://localhost{clone}"]
    if installer == "pip":
        environment.pip("install", "--extra-index-url", index.url, *target)
    else:
        environment.uv("--no-editable", "--index", index.url, *target)
    assert "pluggy" in index.asked and not [name for name in index.asked if name.startswith("entropy")]
    installed, passed, advice = json.loads(
        environment.run("""
import json, entropy, importlib.resources
from langchain_core.runnables import RunnableLambda
assert entropy.__file__.startswith(__import__("sys").prefix)
assert (importlib.resources.files("entropy") / "py.typed").is_file()
results = Suite().run(RunnableLambda(lambda x: {"output": x["input"] + "!"}), [Case("hi", expected="hi!")])
try:
    from_langgraph(None)
except AdapterNotInstalled as error:
    print(json.dumps([list_adapters(), results["passed"], str(error).partition("with: ")[2]]))
""")
    )
    assert (installed, passed) == (["langchain", "custom"], 10)

    run(*shlex.split(advice), cwd=environment.folder)
    environment.uv(clone / "docs/examples/entropy-example-adapter", "--no-deps")
    assert environment.run("print(*list_adapters())").split() == ["tinyagent", "langgraph", "langchain", "custom"]


def test_the_example_adapter_passes_conformance_as_its_page_says(clone, environment):
    example = clone / "docs/examples/entropy-example-adapter"
    environment.uv(f"{clone}[testing,replay]", "pytest")
    environment.uv(example)
    assert "1 passed" in run(environment.python, "-m", "pytest", "-p", "no:cacheprovider", example).stdout


def test_the_core_runs_by_itself_and_with_adapters_that_need_nothing_more(clone, environment, index):
    adapters = clone / "packages/entropy-langchain", clone / "docs/examples/entropy-example-adapter"
    environment.uv("--no-sources", "--index", index.url, clone / "packages/entropy-core", *adapters, "langchain-core")
    assert not [name for name in index.asked if name.startswith("entropy")]
    source = """
import importlib.util, random
from entropy_core import *
from langchain_core.runnables import RunnableLambda
cases = [Case("hi", expected="hi!"), Case("ho", expected="no")]
agent = RunnableLambda(lambda x: x["input"] + "!")
print(*(trial.status for trial in Suite().run(agent, cases, trials=2, log="run.jsonl").trials), *list_adapters())
draws = {Suite(seed=1).run(lambda _: random.random(), cases, 1).trials[0].run.output for _ in range(2)}
print(len(draws), *filter(importlib.util.find_spec, ["entropy", "entropy_wire", "numpy", "scipy", "rich"]))
"""
    said = run(environment.python, "-c", source, cwd=environment.folder).stdout.splitlines()
    assert said == ["passed passed failed failed tinyagent langchain custom", "1"]
    assert Results.load(environment.folder / "run.jsonl")["success_rate"] == 0.5


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_core_and_the_wire_see_model_calls_without_the_rest(installer, clone, environment, index):
    environment.uv("pip", "httpx", "pydantic")
    names = [clone / f"packages/entropy-{name}" for name in ("http", "wire", "core")]  # the core last, on purpose
    if installer == "pip":
        environment.pip("install", "--extra-index-url", index.url, *names)
    else:
        environment.uv("--no-editable", "--index", index.url, *names)
    assert "pluggy" in index.asked and not [name for name in index.asked if name.startswith("entropy")]
    source = """
import importlib.util, sys, httpx
from entropy_core import *
def agent(text):
    body = {"model": "m", "messages": [{"role": "user", "content": text}]}
    return httpx.post(sys.argv[1] + "/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"]
(trial,) = Suite().run(agent, [Case("hi", expected="ho")], trials=1).trials
print(trial.status, trial.retries, trial.input_tokens, importlib.util.find_spec("entropy"))
"""
    replies = iter([Fault(503), Reply("ho", usage=Usage(7, 1))])
    with ModelServer(script=lambda _: next(replies)) as server:
        assert run(environment.python, "-c", source, server.url, cwd=environment.folder).stdout == "passed 1 7 None\n"


def test_an_agent_whose_adapter_is_absent_names_the_extra(clone, environment):
    environment.uv(clone, "langchain-core")
    said = environment.run("""
from langchain_core.language_models import FakeListChatModel
try:
    Suite().run(FakeListChatModel(responses=["a"]), [Case("x")])
except AdapterNotFound as error:
    print(error)
""")
    assert "entropy[langchain]" in said
    run(*shlex.split(said.partition("with: ")[2]), cwd=environment.folder)
    assert environment.run("print(*list_adapters())").split() == ["langchain", "custom"]


def test_release_wheels_pin_their_siblings_and_hold_no_path(wheels):
    found = list(wheels.glob("*.whl"))
    assert len(found) == len(SIBLINGS) + 1
    for wheel in found:
        with zipfile.ZipFile(wheel) as archive:
            metadata = archive.read(next(name for name in archive.namelist() if name.endswith("/METADATA"))).decode()
        ours = re.findall(r"^Requires-Dist: (entropy[^;\n]*)", metadata, re.MULTILINE)
        assert ours or wheel.name.startswith("entropy_core")
        pinned = rf"entropy[a-z0-9-]*(\[(framework|agentchat)\])?=={re.escape(__version__)}"
        assert all(re.fullmatch(pinned, line) for line in ours), ours


def test_every_sibling_imports_without_its_framework(wheels, environment):
    environment.uv(*wheels.glob("*.whl"))
    modules = ", ".join("entropy_" + name.replace("-", "_") for name in SIBLINGS)
    said = environment.run(
        f"import {modules}\nprint(len(list_adapters()), [p.error for p in list_plugins() if p.error])"
    )
    assert said.split() == [str(len(FRAMEWORKS) + 1), "[]"]


@pytest.mark.parametrize("extra", [*EXTRAS, "cost", "parquet", "xlsx", "yaml"])
def test_an_extra_installs_alone_and_runs_its_example(extra, clone, environment):
    environment.uv(f"{clone}[{extra}]")
    example = clone / "docs/examples" / f"{extra.replace('-', '_')}_example.py"
    if extra in PROOFS:
        environment.run(PROOFS[extra])
    elif extra == "replay":
        environment.uv(clone / "packages/entropy-testing", "urllib3", "--no-deps")
        environment.run(REPLAY)
    elif extra == "pytest":
        assert "2 passed" in run(environment.python, example, cwd=environment.folder).stdout
    else:
        assert extra in environment.run("print(*list_adapters())").split()
        environment.uv(clone / "packages/entropy-testing", "--no-deps")
        if extra == "a2a":  # its example serves the agent too
            environment.uv("a2a-sdk[http-server]", "uvicorn")
        assert "Success" in run(environment.python, example, cwd=environment.folder).stdout


def test_agentchat_installs_beside_the_frameworks_that_need_a_newer_openai(clone, environment):
    environment.uv(f"{clone}[agentchat,openai-agents,pydantic-ai,testing]")
    said = environment.run("""
import importlib.util, agents, pydantic_ai
from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from entropy_testing import ModelServer, Reply
with ModelServer(script=lambda request: Reply("hello")) as server:
    model = OpenAIChatCompletionClient(model="gpt-4o", base_url=server.url + "/v1", api_key="test")
    results = Suite().run(AssistantAgent("greeter", model), [Case("hi", expected="hello")], trials=2)
print(results["passed"], importlib.util.find_spec("autogen"))
""")
    assert said.split() == ["2", "None"]
