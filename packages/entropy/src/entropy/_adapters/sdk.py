"""What every framework's adapter needs when it meets the framework's objects."""

from .._errors import AdapterError


def has_base(value: object, package: str, *names: str) -> bool:
    """Whether ``value`` is an instance of a class of one of these names from ``package``, without importing it."""
    return any(cls.__name__ in names and f"{cls.__module__}.".startswith(f"{package}.") for cls in type(value).__mro__)


def require_attributes(value: object, *names: str) -> None:
    """Refuse an SDK that lacks a private attribute which we rely on, since going on could lose isolation unseen."""
    if missing := [name for name in names if not hasattr(value, name)]:
        kind = value if isinstance(value, type) else type(value)
        owner = getattr(value, "__name__", None) or f"{kind.__module__}.{kind.__name__}"
        raise AdapterError(
            f"{owner} has no {', '.join(missing)} in the installed version, and EntroPy needs it to isolate and "
            "record trials. Install a version listed in docs/adapters.md."
        )
