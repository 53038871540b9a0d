"""Read JSON that may not have the shape that it should: servers that imitate an API differ in small ways."""

from typing import Any

from .shapes import Json


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and value >= 0 else None


def plus(base: int | None, *extras: int | None) -> int | None:
    """A count with its optional parts. It is unknown if the base is."""
    return None if base is None else base + sum(extra or 0 for extra in extras)
