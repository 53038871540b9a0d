"""The user's own object that a framework hands to tools and prompts, made private to each trial."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from pydantic import BaseModel

from ..errors import UsageError
from ..runtime.threads import call_any
from ..text.values import private_copy

_MAX_DEPTH = 20


class TrialDeps:
    """Gives each trial its own copy of the object that a framework hands to tools, with the case's context set on it.

    Args:
        keyword: The adapter's option for the value, such as ``"deps"``. Its factory's is then ``"deps_factory"``.
        value: The object to copy.
        factory: In place of ``value``, a sync or async function that makes one.

    Raises:
        UsageError: Both are given, or the factory cannot be called.
    """

    def __init__(self, keyword: str, value: Any = None, factory: Callable[[], Any] | None = None) -> None:
        if factory is not None and value is not None:
            raise UsageError(f"Pass {keyword}= or {keyword}_factory=, not both.")
        if factory is not None and not callable(factory):
            raise UsageError(f"{keyword}_factory is a {type(factory).__name__}. Pass a function, or use {keyword}=.")
        self._keyword, self._value, self._factory = keyword, value, factory

    async def make(self, context: Mapping[str, Any], warn: Callable[[str], None], kind: Any = dict) -> Any:
        """Make one trial's object.

        Args:
            context: The case's context. Its ``keyword`` replaces the object whole, and its other keys set fields.
            warn: Is told of each part that cannot be copied.
            kind: What to make from the fields if there is no object to start from.

        Raises:
            UsageError: The context has a field that the object lacks.
        """
        fields = dict(context)
        if self._keyword not in fields and self._factory is not None:
            made = await call_any(self._factory)
        else:
            made = self._copy(fields.pop(self._keyword, self._value), self._keyword, warn)
        if not fields:
            return made
        if made is not None:
            return self._with_fields(made, fields)
        try:
            return kind(**fields)
        except (TypeError, ValueError) as error:
            raise UsageError(
                f"The context ({', '.join(fields)}) does not make the agent's {self._keyword}: {error}. "
                f"Give each field, or pass {self._keyword}= to the adapter."
            ) from error

    def fingerprint(self) -> Any:
        """What defines the object, as a part of an adapter's fingerprint."""
        # The arguments of a partial count as settings, so keys, URLs and clients stay out.
        value = self._value
        fields = {str(name): item for name, item in value.items()} if isinstance(value, Mapping) else {"": value}
        return self._factory or functools.partial(dict, **fields)

    def _copy(self, value: Any, path: str, warn: Callable[[str], None], depth: int = 0) -> Any:
        """A deep copy, field by field if need be: a connection in one field must not leave the others shared."""
        shared: list[Any] = []
        copied = private_copy(value, shared.append)
        if not shared:
            return copied
        if depth < _MAX_DEPTH and type(value) is dict:
            return {key: self._copy(item, f"{path}[{key!r}]", warn, depth + 1) for key, item in value.items()}
        if depth < _MAX_DEPTH and (dataclasses.is_dataclass(value) or isinstance(value, BaseModel)):
            copied = copy.copy(value)
            for name in _field_names(value):
                object.__setattr__(copied, name, self._copy(getattr(value, name), f"{path}.{name}", warn, depth + 1))
            return copied
        warn(
            f"{path} holds a {type(shared[0]).__name__}, which cannot be copied, so trials share it. "
            f"If it keeps state, pass {self._keyword}_factory= to make one for each trial."
        )
        return copied

    def _with_fields(self, made: Any, fields: dict[str, Any]) -> Any:
        known = [] if isinstance(made, MutableMapping) else _field_names(made)
        made = copy.copy(made)  # it may be one that trials share
        if isinstance(made, MutableMapping):
            made.update(fields)
            return made
        if unknown := [name for name in fields if name not in known]:
            raise UsageError(
                f"The context has {', '.join(unknown)}, but {self._keyword} is a {type(made).__name__} with no such "
                f"field (found: {', '.join(known) or 'none'}). Use its fields, or {self._keyword!r} for the whole."
            )
        for name, item in fields.items():
            object.__setattr__(made, name, item)  # it may be frozen
        return made


def _field_names(value: Any) -> list[str]:
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
    return list(getattr(value, "__dict__", ()))
