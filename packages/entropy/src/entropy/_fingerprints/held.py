"""The settings and the user's code that a library's object holds, found with no knowledge of the library.

Such an object also holds ids, counters and connections, which differ between two runs of the same agent. So a value
counts only if its name says that it is a setting, or if it is an argument of the constructor and not the default.
"""

import enum
import functools
import inspect
import re
import sys
import types
from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from typing import Any

from entropy_core.closures import closure_of, is_users_function
from entropy_core.text.secrets import is_client, is_secret_name
from entropy_core.text.values import attributes_of

from .classes import is_users_class


def _words(words: str) -> Callable[[str], Any]:
    return re.compile(rf"(?:^|_)(?:{words})s?(?:_|$)", re.IGNORECASE).search


_is_setting = _words(
    "model|prompt|instruction|system|template|description|schema|spec|setting|config|option|request|arg|kwarg|edge"
    "|temperature|top|max|min|limit|seed|penalty|size|threshold|(?:in|out)put_key|answer|text"
)
_holds_state = _words(
    "cache|store|storage|checkpointer|session|memo|memory|usage(?!_limit)|metric|monitor|logger|tracer|header|metadata"
    "|last(?=_)"
)
_is_incidental = _words("(?<!model_)id|uuid|count|timeout|proxy|organization|project|verbose|token(?!s)")
_is_model_or_prompt = re.compile(
    "_?(model(_name|_id)?|temperature|top_p|threshold|instructions?|system(_prompts?)?|template|content|responses"
    "|goal|backstory)"
).fullmatch
_SCALARS = (str, int, float, enum.Enum)
_LONGEST = 1_000  # a longer collection is data, such as an index


def held_by(root: object, but: Container[str], lasting: bool) -> Iterator[tuple[str, Any]]:
    """Each setting, and each function, class or object of the user's, with its name, in the same order in every run.

    With ``lasting``, the only settings are models, prompts and a scorer's own arguments, which outlast an upgrade of
    the library.
    """
    seen: dict[int, object] = {id(root): root}
    queue: deque[tuple[str, Any, bool]] = deque()
    with suppress(Exception):
        queue += [one for one in _inside(root, "", False) if one[0] not in but]
    arguments = () if has_fingerprint(root) else [name for name, _, _ in queue]
    while queue:
        name, value, counts = queue.popleft()
        cls = type(value)
        if is_secret_name(name) or hasattr(cls, "get_secret_value"):
            continue
        if issubclass(cls, _SCALARS):
            kept = not lasting or name in arguments or _is_model_or_prompt(name)
            if counts and kept and not _is_incidental(name):
                yield name, value
        elif is_users_function(value) or is_users_class(value) or is_users_class(cls) or has_fingerprint(value):
            yield name, value
        elif value is not None and id(value) not in seen:
            seen[id(value)] = value
            if counts and not lasting and not issubclass(cls, dict | list | tuple | set | frozenset):
                yield name, (value if issubclass(cls, type | types.FunctionType) else cls).__name__
            with suppress(Exception):  # a proxy may refuse to be looked at outside its context
                queue += _inside(value, name, counts)


def has_fingerprint(value: Any) -> bool:
    method = getattr(type(value), "fingerprint", None)
    return isinstance(method, types.FunctionType) and method.__code__.co_argcount == 1


def _inside(value: Any, name: str, counts: bool) -> list[tuple[str, Any, bool]]:
    cls = type(value)
    if issubclass(cls, set | frozenset):  # only text, alone or in pairs, has an order that holds between processes
        return [(name, text, counts) for text in sorted(map(repr, value)) if text.startswith(("'", "('"))]
    if issubclass(cls, list | tuple):
        return [(name, item, counts) for item in value] if len(value) <= _LONGEST else []
    if issubclass(cls, dict):
        if len(value) > _LONGEST or "__builtins__" in value or "__spec__" in value:  # the last two mark a module's
            return []
        items = [(key if isinstance(key, str) else name, item) for key, item in list(value.items())]
        return [(key, item, counts or bool(_is_setting(key))) for key, item in items if "header" not in key]
    if cls is types.FunctionType:
        return _inside({"": getattr(value, "__wrapped__", None), **closure_of(value)}, name, False)
    if cls is types.MethodType:
        return _inside([value.__func__, value.__self__], name, False)
    if cls is functools.partial:
        return _inside([value.func, value.args, value.keywords], name, False)
    if issubclass(cls, type) or str(cls.__module__).partition(".")[0] in sys.stdlib_module_names:
        return []
    found = attributes_of(value) | getattr(value, "__dict__", {}) | (getattr(value, "__pydantic_private__", None) or {})
    # A cached property appears once it has been used.
    found = {key: found[key] for key in sorted(found) if not _is_cached(inspect.getattr_static(cls, key, None))}
    if is_client(found) and not any("model" in key for key in found):
        return []
    return [
        (key, item, _counts(cls, key, item))
        for key, item in found.items()
        if not (key[:2] == "__" or _holds_state(key))
    ]


def _is_cached(member: Any) -> bool:
    return "cached" in type(member).__name__


def _counts(cls: type, name: str, value: Any) -> bool:
    defaults, parameter = _defaults(cls), name.lstrip("_")
    if parameter not in defaults:
        return bool(_is_setting(name))
    default = defaults[parameter]
    if default is value or (type(default) is type(value) and isinstance(value, _SCALARS) and default == value):
        return False
    return type(value) is not int or bool(_is_setting(name))  # any other whole number may be a counter


@functools.lru_cache(maxsize=1024)
def _defaults(cls: type) -> dict[str, Any]:
    try:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}
    except Exception:
        return {}
