"""Load what is unsafe to load on first use, when many trials would do so at the same moment."""

from contextlib import suppress
from weakref import WeakSet

from pydantic import BaseModel

from ..records.events import BUILDS_SAFELY

_tried: WeakSet[type[BaseModel]] = WeakSet()


def prepare_for_concurrency() -> None:
    if not BUILDS_SAFELY:
        _build_models(BaseModel)


def _build_models(base: type[BaseModel]) -> None:
    """Build the pydantic models that SDKs have left to be built on first use, which is not safe in threads."""
    for model in base.__subclasses__():
        if not model.__pydantic_complete__ and model not in _tried:
            _tried.add(model)
            with suppress(Exception):  # if it is used, it raises the same there
                model.model_rebuild(raise_errors=False)
        _build_models(model)
