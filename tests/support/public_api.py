"""Describe what programs can depend on, and say where a later description breaks an earlier one.

Run under a release's own Python, this file prints the description of each module that it is given, and of
``command line``, ``hooks`` and ``pytest``. tests/released/api.jsonl is what release 0.3 printed.
"""

import ast
import dataclasses
import dis
import importlib
import inspect
import json
import sys
from itertools import pairwise
from types import SimpleNamespace

import entropy

FOR_ADAPTERS = ("_invoke", "_create_builder", "_warn", "_use_loop")
PROTOCOLS = ("__call__", "__getitem__", "__iter__", "__len__", "__bool__", "__enter__", "__exit__", "__add__")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
KEYWORD = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")
OPAQUE = "<object>"


def describe(subject):
    """A dict from each name that the subject offers to the facts about it."""
    special = {"command line": _commands, "hooks": _hooks, "pytest": _pytest_plugin}
    if subject in special:
        return json.loads(json.dumps(special[subject]()))
    module = importlib.import_module(subject)
    found = {}
    for name in module.__all__:
        found |= describe_value(name, getattr(module, name))
    return found


def describe_value(name, value):
    if inspect.isclass(value):
        return _class(name, value)
    return {name: _function(value) if inspect.isroutine(value) else {"kind": "value"}}


def _default(value):
    if value is inspect.Parameter.empty:
        return None
    try:
        return repr(ast.literal_eval(repr(value)))
    except (ValueError, SyntaxError):
        return OPAQUE


def _parameters(function):
    return [[p.name, p.kind.name, _default(p.default)] for p in inspect.signature(function).parameters.values()]


def _function(function):
    kind = "async function" if inspect.iscoroutinefunction(function) else "function"
    return {"kind": kind, "parameters": _parameters(function)}


def _class(name, cls):
    ours = [base for base in cls.__mro__ if base is cls or base.__module__.startswith("entropy")]
    facts = {
        "kind": "class",
        "bases": sorted(base.__name__ for base in cls.__mro__[1:-1] if base not in ours or _is_exported(base)),
        "abstract": sorted(getattr(cls, "__abstractmethods__", ())),
    }
    has_fields = dataclasses.is_dataclass(cls) or hasattr(cls, "model_fields") or hasattr(cls, "_fields")
    if has_fields or any("__init__" in vars(base) for base in ours):
        # pydantic lists a model's fields in its signature only once it has been used.
        facts["parameters"] = _parameters(cls.__init__)[1:] if hasattr(cls, "model_fields") else _parameters(cls)
    found = {name: facts}
    for member in sorted({member for base in ours for member in _members(base)}):
        if member.startswith("model_") and hasattr(cls, "model_fields") and member not in cls.model_fields:
            continue  # pydantic's own
        if not member.startswith("_") or member in PROTOCOLS or (name == "BaseAdapter" and member in FOR_ADAPTERS):
            is_method = inspect.isfunction(value := getattr(cls, member, None)) or inspect.ismethod(value)
            found[f"{name}.{member}"] = _function(value) if is_method else {"kind": "attribute"}
    return found


def _is_exported(cls):
    return cls.__name__ in entropy.__all__


def _members(cls):
    """What a class defines or declares, and what its methods set on ``self``."""
    yield from vars(cls)
    yield from inspect.get_annotations(cls)
    for method in filter(inspect.isfunction, vars(cls).values()):
        for before, step in pairwise(dis.get_instructions(method)):
            loaded = before.argval[-1] if isinstance(before.argval, tuple) and before.argval else before.argval
            if step.opname == "STORE_ATTR" and loaded == "self":
                yield step.argval


def _hooks():
    from entropy_core import hookspecs

    return {name: _function(spec) for name, spec in vars(hookspecs).items() if name.startswith("entropy_")}


def _commands():
    import click

    from entropy_cli._program import program

    context = click.Context(program)
    commands = {f"entropy {name}": program.get_command(context, name) for name in program.list_commands(context)}
    found = {}
    for name, command in ({"entropy": program} | commands).items():
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        found[name] = {
            "kind": "command",
            "parameters": [[p.name, "POSITIONAL_ONLY", None if p.required else OPAQUE] for p in arguments]
            + [[p.name, "KEYWORD_ONLY", None] for p in command.params if p.required and p not in arguments],
        }
        for option in command.params:
            for flag in () if option in arguments else (*option.opts, *option.secondary_opts):
                facts = {"kind": "flag" if option.is_flag else "option", "default": _default(option.default)}
                facts["choices"] = list(getattr(option.type, "choices", ()))
                found[f"{name} {flag}"] = facts | {"repeats": True} if option.multiple else facts
    return found


def _pytest_plugin():
    from entropy_pytest import plugin

    found = {name: {"kind": "fixture"} for name in vars(plugin) if name.startswith("entropy_")}

    def add_option(*flags, **_):
        found.update({flag: {"kind": "option"} for flag in flags})

    def add_marker(_, line):
        call = ast.parse(line[: line.index("):") + 1]).body[0].value
        keywords = [[word.arg, "KEYWORD_ONLY", ast.unparse(word.value)] for word in call.keywords]
        found[f"mark.{call.func.id}"] = {"kind": "marker", "parameters": keywords}

    group = SimpleNamespace(addoption=add_option)
    plugin.pytest_addoption(
        SimpleNamespace(getgroup=lambda *_: group, addoption=add_option, addini=lambda name, *_, **__: add_option(name))
    )
    plugin.pytest_configure(SimpleNamespace(addinivalue_line=add_marker))
    return found


def breaks(released, now):
    """What a program that was written for ``released`` could trip over, a sentence each."""
    return [
        f"{name}: {problem}"
        for name, facts in released.items()
        for problem in (_problems(facts, now[name]) if name in now else ["it is gone"])
    ]


def _problems(old, new):
    if old["kind"] not in (new["kind"], "value"):
        yield f"it was a {old['kind']} and is a {new['kind']}"
        return
    for fact in ("bases", "choices"):
        if lost := set(old.get(fact, ())) - set(new.get(fact, ())):
            yield f"its {fact} lost {sorted(lost)}"
    if added := set(new.get("abstract", ())) - set(old.get("abstract", ())):
        yield f"subclasses must now write {sorted(added)}"
    if old.get("repeats") and not new.get("repeats"):
        yield "it can no longer be repeated"
    if _default_changed(old.get("default"), new.get("default")):
        yield f"its default was {old['default']} and is {new['default']}"
    if "parameters" in old:
        yield from _signature_problems(old["parameters"], new.get("parameters", []))


def _default_changed(old, new):
    return old is not None and (new is None or old not in (new, OPAQUE))


def _signature_problems(old, new):
    by_position = [p for p in new if p[1] in POSITIONAL]
    by_name = {p[0]: p for p in new if p[1] in KEYWORD}
    kept = []
    for position, (name, kind, default) in enumerate(old):
        if kind in POSITIONAL:
            match = by_position[position] if position < len(by_position) else None
            if kind in KEYWORD and match != by_name.get(name):
                match = None
        elif kind in KEYWORD:
            match = by_name.get(name)
        else:
            match = next((p for p in new if p[1] == kind), None)
            if match is None and name == "options" and by_name.keys() - {p[0] for p in old}:
                continue  # spelt out as the real keywords
        if match is None:
            yield f"{name} is gone, or is no longer passed in the same way"
            continue
        kept.append(match)
        if _default_changed(default, match[2]):
            yield f"the default of {name} was {default} and is {match[2]}"
    for parameter in new:
        if parameter not in kept and parameter[2] is None and not parameter[1].startswith("VAR_"):
            yield f"{parameter[0]} is new, and has no default"


if __name__ == "__main__":
    for subject in sys.argv[1:]:
        for name, facts in describe(subject).items():
            print(json.dumps([subject, name, facts], separators=(",", ":")))
