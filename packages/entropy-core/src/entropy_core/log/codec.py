"""Any value as strict JSON, and back. What cannot come back as it was is written as plain data, and flagged."""

import base64
import datetime
import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import pydantic_core

from ..text.secrets import MASK, is_secret_name
from ..text.values import plain

TAG = "$entropy"
IN_BASE64 = re.compile(r'"\$entropy":"(?:bytes|str)"')
"""In JSON, the start of a value in which no search would find a secret."""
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

    def __init__(self, redact: Callable[[str], str] | None = None, masks_by_name: bool = True) -> None:
        self.lossy = False
        self.redact, self._masks_by_name = redact, masks_by_name
        self._open: set[int] = set()

    def __call__(self, value: Any) -> Any:
        cls = type(value)
        if cls is str:
            if self.redact is not None and (masked := self.redact(value)) != value:
                self.lossy, value = True, masked
            if value.isascii() or not _SURROGATE.search(value):
                return value
        elif cls is float:
            if math.isfinite(value):
                return value
        elif value is None or cls is bool or (cls is int and -(2**63) <= value < 2**63):
            return value
        elif cls is bytes and self.redact is not None:
            masked_bytes = self.redact(value.decode("latin-1")).encode("latin-1", "backslashreplace")
            self.lossy, value = self.lossy or masked_bytes != value, masked_bytes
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

    def unmasked(self, value: Any) -> Any:
        """Encode an id or a name, which has to read the same whatever secrets a machine holds."""
        return value if type(value) is str and value.isascii() else Encoder(masks_by_name=False)(value)

    def names(self, names: tuple[str, ...]) -> Any:
        return names if "".join(names).isascii() else list(map(self.unmasked, names))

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
        if self.redact is None and type(value) is str and value.isascii():
            return value
        before, self.lossy = self.lossy, False
        encoded = self(value)
        if self.lossy:
            encoded = self(str(plain(value)))
        self.lossy |= before
        return encoded

    def _item(self, key: Any, value: Any) -> Any:
        if isinstance(value, str) and value and self._masks_by_name and is_secret_name(key):
            self.lossy = True
            return MASK
        return self(value)


def _decode_object(found: dict[str, Any]) -> Any:
    return _READERS[found[TAG]](found["value"]) if TAG in found else found


def to_json(encoded: Any) -> str:
    """In ASCII. pydantic's writer is the quicker, but it escapes no other character, and stops at 255 levels."""
    try:
        data = pydantic_core.to_json(encoded, inf_nan_mode="null")
        if data.isascii():
            return data.decode()
    except pydantic_core.PydanticSerializationError:
        pass
    return json.dumps(encoded, allow_nan=False, separators=(",", ":"))


_decode_tagged = json.JSONDecoder(object_hook=_decode_object).decode


def parse(raw: bytes) -> Any:
    text = raw.decode("utf-8-sig")
    return _decode_tagged(text) if TAG in text else json.loads(text)
