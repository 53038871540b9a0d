"""Every public name has a docstring that is enough in ``help()``, and the examples in them work."""

import doctest
import importlib
import inspect
import itertools
import re
import shutil
import sqlite3
import warnings
from contextlib import ExitStack
from functools import cached_property

import pytest
from openai import OpenAI
from pydantic import BaseModel

import entropy
import entropy.sdk
from entropy import Case, Dataset, LLMCall, Price, Suite, record, traced_tool
from entropy_testing import ModelServer, Reply
from forks import CREW_ONLY, FORK, ROOT

SIBLINGS = [path.parent.name for path in sorted(ROOT.glob("packages/entropy-*/src/*/__init__.py"))]
# Its docstring is what a model is told about the tool.
NOT_FOR_PEOPLE = {"get_weather"}
MODULES = [
    name
    for name in ["entropy", "entropy.sdk", "entropy.tools", *SIBLINGS]
    if name.endswith(CREW_ONLY) == (FORK == "crew")
]


def members(cls):
    """The public methods and properties that a class has from us, its private bases' too."""
    for name in dir(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        if not name.startswith("_") and owner.__module__.startswith("entropy"):
            member = inspect.getattr_static(cls, name)
            if isinstance(member, property | cached_property):
                yield name, member
            elif inspect.isroutine(member) and not inspect.isdatadescriptor(member):
                yield name, getattr(cls, name)


def exports(module_name):
    """Each public function, class, method and property: its name, the object, and the module or class that has it."""
    module = importlib.import_module(module_name)
    for name in getattr(module, "__all__", ()):
        found = getattr(module, name)
        if inspect.isclass(found) or (inspect.isfunction(found) and name not in NOT_FOR_PEOPLE):
            yield name, found, module
        if inspect.isclass(found):
            yield from ((f"{name}.{inner}", member, found) for inner, member in members(found))


def docstring(found):
    """A method may inherit its docstring, but a class may not."""
    return inspect.cleandoc(found.__doc__ or "") if inspect.isclass(found) else inspect.getdoc(found) or ""


def parameters(found):
    if inspect.isclass(found) and issubclass(found, BaseModel):
        return [name for name, field in found.model_fields.items() if (name, field.is_required()) != ("type", False)]
    if inspect.isclass(found):
        makers = (getattr(found, name) for name in ("__init__", "__new__"))
        found = next((maker for maker in makers if str(getattr(maker, "__module__", "")).startswith("entropy")), None)
    names = inspect.signature(found).parameters if callable(found) else ()
    return [name for name in names if name not in ("self", "cls") and not name.startswith("_")]


def undescribed(found, owner):
    text = docstring(found)
    if twin := re.search(r"(?:^The same as|arguments are those of) ``(entropy\.)?(\w+)``", text):
        text += docstring(getattr(entropy if twin[1] else owner, twin[2]))
    return [name for name in parameters(found) if not re.search(rf"^ +\**{name}:|`\**{name}[`=]", text, re.MULTILINE)]


@pytest.mark.parametrize("module", MODULES)
def test_every_export_has_a_docstring(module):
    # A dataclass that has none is given its signature as one.
    lacking = [name for name, found, _ in exports(module) if re.match(r"$|\w+\(", docstring(found))]
    assert not lacking, f"Give these a docstring: {lacking}"


@pytest.mark.parametrize("module", MODULES)
def test_every_parameter_is_described(module):
    lacking = {name: missing for name, found, owner in exports(module) if (missing := undescribed(found, owner))}
    assert not lacking, f"Describe these under Args or Attributes: {lacking}"


def test_a_parameter_that_is_only_a_word_of_the_prose_is_not_described():
    def refund(order, amount):
        """Refund an amount.

        Args:
            order: Its number.
        """

    assert undescribed(refund, None) == ["amount"]


@traced_tool
def lookup_order():
    return "found"


def agent(question):
    record(LLMCall(model="model", input_tokens=10, output_tokens=5))
    lookup_order()
    return "refunded"


def stage():
    """What an example may take for granted, besides the exports: agents, their cases, a suite, and an earlier run."""
    cases = Dataset([Case("Refund order 7", expected="refunded", id="refund", tags=["refunds"])])
    suite = Suite(seed=1, prices={"model": Price(input=1, output=1)})
    results = suite.run(agent, cases, trials=20, log="main.jsonl")
    shutil.copy("main.jsonl", "last-night.jsonl")
    agents = {"agent": agent, "other": agent, "model": agent}
    return agents | {"cases": cases, "dataset": cases, "suite": suite, "results": results, "sqlite3": sqlite3}


def wrong_every_fourth_time():
    amounts = itertools.cycle([480, 48, 48, 48])
    return lambda request: Reply("Done.") if request.results else Reply(tool="refund", args={"amount": next(amounts)})


def stage_for_replay(url):
    """An agent that calls a model, and a trial of it that failed."""
    client = OpenAI(base_url=f"{url}/v1", api_key="dummy")

    def refunder(question):
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
        message = client.chat.completions.create(model="model", messages=messages).choices[0].message
        (call,) = message.tool_calls
        messages += [message, {"role": "tool", "tool_call_id": call.id, "content": call.function.arguments}]
        return client.chat.completions.create(model="model", messages=messages).choices[0].message.content

    cases = [Case("Refund order 7", expected_tools=[("refund", {"amount": 48})])]
    results = Suite().run(refunder, cases, trials=4, log="run.jsonl")
    return {"agent": refunder, "cases": cases, "failed": next(trial for trial in results.trials if not trial.passed)}


class OutputIfShown(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_in_docstrings_run(module, tmp_path_factory, monkeypatch):
    """An example with ``>>>`` is run. One that needs a framework's agent or a service is written without it."""
    homes = entropy.sdk, entropy, importlib.import_module(module)
    names = {name: getattr(home, name) for home in homes for name in getattr(home, "__all__", ())}
    texts = {docstring(found): name for name, found, _ in exports(module) if ">>>" in docstring(found)}
    runner, failures = doctest.DocTestRunner(OutputIfShown(), verbose=False, optionflags=doctest.ELLIPSIS), []
    for text, name in texts.items():
        monkeypatch.chdir(tmp_path_factory.mktemp("example"))
        with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
            if module == "entropy_replay":
                given = stage_for_replay(stack.enter_context(ModelServer(script=wrong_every_fourth_time())).url)
            else:
                given = stage()
            example = doctest.DocTestParser().get_doctest(text, names | given, name, None, 0)
            runner.run(example, out=failures.append)
    assert not failures, "".join(failures)
