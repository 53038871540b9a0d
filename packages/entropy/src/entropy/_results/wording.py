"""Numbers and lists as they are printed."""

from collections.abc import Sequence

from .._records.values import printable

_MOST_NAMES = 5


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """One decimal, or as many more as keep it from reading as all or none when it is not."""
    digits = next((d for d in range(1, 7) if round(share * 100, d) not in (0, 100)), 1)
    return f"{share * 100:.{digits}f}"


def duration(ms: float) -> str:
    return f"{ms / 1000:,.1f} s" if ms >= 1000 else f"{ms:.0f} ms" if ms >= 10 else f"{ms:.2g} ms"


def dollars(cost: float) -> str:
    if cost >= 0.01 or cost == 0:
        return f"${cost:,.2f}"
    return f"${cost:.2g}" if cost >= 1e-4 else "under $0.0001"


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
    return ", ".join(printable(name, 40) for name in names[:_MOST_NAMES]) + more
