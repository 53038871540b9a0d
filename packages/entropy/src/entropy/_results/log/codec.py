"""Any value as strict JSON, and back. What cannot come back as it was is written as plain data, and flagged."""

import base64
import datetime
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

from ..._records.secrets import MASK, is_secret_name
from ..._records.values import plain

TAG = "$entropy"
_MAX_DEPTH = 100
_SURROGATE = re.compile("[\ud800-\udfff]")
_COLLECTIONS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


def _b64(data: bytes) -> str:
    return base64.b64encode(data).decode()


# type -> its tag, how to write it as text, and how to read that
_SCALARS: dict[type, tuple[str, Callable[[Any], str], Callable[[str], Any]]] = {
    str: (
        "str",
        lambda text: _b64(text.encode("utf-8", "surrogatepass")),
        lambda text: base64.b64decode(text).decode("utf-8", "surrogatepass"),
    ),
    int: ("int", hex, lambda text: int(text, 16)),
    float: ("float", repr, float),
    bytes: ("bytes", _b64, base64.b64decode),
    Decimal: ("decimal", str, Decimal),
    UUID: ("uuid", str, UUID),
    datetime.date: ("date", datetime.date.isoformat, datetime.date.fromisoformat),
    datetime.datetime: ("datetime", datetime.datetime.isoformat, datetime.datetime.fromisoformat),
}
_READERS = {tag: read for tag, _, read in _SCALARS.values()} | _COLLECTIONS


class Encoder:
    """``lossy`` turns true when it meets something that will not read back the same."""

    def __init__(self, redact: Callable[[str], str] | None = None) -> None:
        self.lossy = False
        self._redact = redact
        self._open: set[int] = set()

    def __call__(self, value: Any) -> Any:
        cls = type(value)
        if cls is str:
            if self._redact is not None and (masked := self._redact(value)) != value:
                self.lossy, value = True, masked
            if value.isascii() or not _SURROGATE.search(value):
                return value
        elif value is None or cls is bool or _is_json_number(value, cls):
            return value
        if cls in _SCALARS:
            tag, write, _ = _SCALARS[cls]
            return {TAG: tag, "value": write(value)}
        if id(value) in self._open or len(self._open) > _MAX_DEPTH:
            self.lossy = True
            return "<cycle>" if id(value) in self._open else "<too deep>"
        self._open.add(id(value))
        try:
            return self._container(value, cls)
        finally:
            self._open.discard(id(value))

    def _container(self, value: Any, cls: type) -> Any:
        if cls is list:
            return [self(item) for item in value]
        if cls is dict:
            pairs = [(self._key(key), self._item(key, item)) for key, item in list(value.items())]
            if TAG not in value and all(type(key) is str for key, _ in pairs):
                return dict(pairs)
            return {TAG: "dict", "value": pairs}
        if cls in (tuple, set, frozenset):
            return {TAG: cls.__name__, "value": [(self if cls is tuple else self._key)(item) for item in value]}
        self.lossy = True
        return self(plain(value))

    def _key(self, value: Any) -> Any:
        """A key or a member of a set, which has to be hashable when it is read."""
        before, self.lossy = self.lossy, False
        encoded = self(value)
        if self.lossy:
            encoded = self(str(plain(value)))
        self.lossy |= before
        return encoded

    def _item(self, key: Any, value: Any) -> Any:
        if isinstance(value, str) and value and is_secret_name(key):
            self.lossy = True
            return MASK
        return self(value)


def _is_json_number(value: Any, cls: type) -> bool:
    return math.isfinite(value) if cls is float else cls is int and -(2**63) <= value < 2**63


def decode_object(found: dict[str, Any]) -> Any:
    """For ``json.loads(object_hook=...)``."""
    return _READERS[found[TAG]](found["value"]) if TAG in found else found
