"""Views of arbitrary values: as plain data, as text, by value, and as a private copy."""

import copy
import dataclasses
import datetime
import enum
import hashlib
import json
import math
import re
import types
from collections import deque
from collections.abc import Callable, Mapping
from collections.abc import Set as AbstractSet
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from .secrets import MASK, current_redactor, is_client, is_secret_name, masked_start

_IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None)})
_AS_STR = (datetime.date, datetime.time, datetime.timedelta, Decimal, UUID, PurePath, complex)
_CODE = (type, types.FunctionType, types.BuiltinFunctionType, types.MethodType, types.ModuleType)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MAX_DEPTH = 150
_MAX_OBJECTS = 10_000  # an object can refer to half the program


def attributes_of(value: object) -> dict[str, Any]:
    if isinstance(value, BaseModel):
        return {**value.__dict__, **(value.__pydantic_extra__ or {})}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    slots = [name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ()) if name[:2] != "__"]
    return {name: getattr(value, name) for name in slots if hasattr(value, name)} | getattr(value, "__dict__", {})


def unwrap(value: Any) -> Any:
    """One level of an object that JSON has no form for, as a scalar, list or dict."""
    cls = type(value)
    try:
        if isinstance(value, enum.Enum):
            return value.value
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, list | tuple | deque | AbstractSet):
            return list(value)
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, _AS_STR):
            return str(value)
        if isinstance(value, _CODE):
            return f"<{getattr(value, '__qualname__', value.__name__)}>"
        if isinstance(value, BaseException):
            return f"{cls.__name__}: {value}"
        if isinstance(value, int | float):
            return int(value) if isinstance(value, int) else float(value)
        if isinstance(value, bytes | bytearray):
            return repr(bytes(value))
        if hasattr(cls, "tolist"):  # arrays, their scalars, series and tensors
            return value.tolist()
        if cls.__name__ == "DataFrame":
            return value.to_dict()
        if hasattr(cls, "get_secret_value"):
            return MASK
        attributes = attributes_of(value)
        if is_client(attributes):
            return f"<{cls.__name__}>"
        public = {name: item for name, item in attributes.items() if not name.startswith("_")}
        return public or attributes or _ADDRESS.sub("", repr(value))
    except Exception:  # a user's property or repr may raise anything
        return f"<{cls.__name__}>"


class _Flattener:
    def __init__(self, by_value: bool) -> None:
        self.by_value = by_value
        self.open: set[int] = set()
        self.objects = 0

    def __call__(self, value: Any) -> Any:
        cls = type(value)
        if value is None or cls is str or cls is bool:
            return value
        if cls is int:
            return value if value.bit_length() < 10_000 else hex(value)
        if cls is float:
            if not math.isfinite(value):
                return repr(value)
            return int(value) if self.by_value and value.is_integer() else value
        if id(value) in self.open or len(self.open) > _MAX_DEPTH:
            return "<cycle>"
        self.open.add(id(value))
        try:
            return self._container(value)
        finally:
            self.open.discard(id(value))

    def _container(self, value: Any) -> Any:
        if type(value) is dict:
            return {key if type(key) is str else _dumps(self(key)): self(item) for key, item in value.items()}
        if type(value) is list:
            return [self(item) for item in value]
        if isinstance(value, AbstractSet):
            return sorted(map(self, value), key=_dumps)
        inner = unwrap(value)
        if type(inner) is not dict or isinstance(value, Mapping):
            return self(inner)
        if not (isinstance(value, BaseModel) or dataclasses.is_dataclass(value)):
            self.objects += 1
            if self.objects > _MAX_OBJECTS:
                return f"<{type(value).__name__}>"
        if self.by_value:
            return {"": type(value).__name__, **self(inner)}
        return self({name: MASK if is_secret_name(name) else item for name, item in inner.items()})


_dumps = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode


def plain(value: Any) -> Any:
    """A value as the nearest data that JSON can hold."""
    return _Flattener(by_value=False)(value)


def as_text(value: Any) -> str:
    """Text as it is, ``None`` as nothing, and anything else as JSON.

    Args:
        value: Any value. A model or a dataclass counts as its fields.
    """
    if type(value) is str:
        return value
    data = plain(value)
    return "" if data is None else data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def by_value(value: Any) -> str:
    """Text that is the same for equal structures, whatever their address or the order of their keys."""
    return _dumps(_Flattener(by_value=True)(value))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=10).hexdigest()


def private_copy(value: Any, on_shared: Callable[[Any], None] | None = None) -> Any:
    """Make a deep copy in which parts that cannot be copied, such as connections, stay shared.

    Args:
        value: What to copy.
        on_shared: Is called with each part that stays shared.
    """
    if type(value) in _IMMUTABLE:
        return value
    return _copy(value, on_shared, frozenset())


def _copy(value: Any, on_shared: Callable[[Any], None] | None, parents: frozenset[int]) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:
        if id(value) not in parents and len(parents) < _MAX_DEPTH:
            parents |= {id(value)}
            if type(value) is dict:
                return {key: _copy(item, on_shared, parents) for key, item in value.items()}
            if type(value) in (list, tuple):
                return type(value)(_copy(item, on_shared, parents) for item in value)
        if on_shared:
            on_shared(value)
        return value


# Controls, line and paragraph separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, limit: int | None = None) -> str:
    """Put text on one line that a terminal shows and does not obey, with its secrets masked.

    Args:
        text: Any text. Its control characters are written as escapes.
        limit: The most characters to give. Longer text ends in three dots.
    """
    masked = current_redactor()(text) if limit is None else masked_start(text, limit + 1)
    shown = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], masked)
    return shown if limit is None or len(shown) <= limit else shown[: max(limit - 3, 0)] + "..."


def brief(value: Any, limit: int = 120) -> str:
    """A value as it is quoted in a reason or an error, with its secrets masked.

    Args:
        value: Any value.
        limit: The most characters to give.
    """
    if isinstance(value, str):
        return printable(repr(masked_start(value, limit + 1)), limit)
    return printable(as_text(value) or "None", limit)
