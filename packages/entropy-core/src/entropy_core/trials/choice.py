"""How the cases of a run were chosen, which a comparison must know."""

from collections.abc import Collection, Iterable
from typing import NamedTuple


class Choice(NamedTuple):
    """One narrowing of some cases: to those with one of these ``ids``, and one of these ``tags``. ``None`` is any.

    ``by_trials`` marks some trials of an earlier run, if it was their failures that chose the cases.
    """

    ids: Collection[str] | None = None
    tags: Collection[str] | None = None
    by_trials: Collection[str] = ()

    def keeps(self, case_id: str, tags: Iterable[str]) -> bool:
        return (self.ids is None or case_id in self.ids) and (self.tags is None or any(t in self.tags for t in tags))
