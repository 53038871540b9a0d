"""One private copy of a program for each trial."""

from collections import deque
from copy import copy
from enum import Enum
from functools import update_wrapper
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import dspy


class ProgramCopy:
    """A copy of a program's modules, tools and collections.

    DSPy's ``deepcopy`` would drop the callbacks, and copy each model, index and database that the program holds.
    """

    def __init__(self, program: Any) -> None:
        self.tools: list[Any] = []
        self.shared: set[str] = set()  # the classes of the objects that were not copied, and may keep state
        self._copies: dict[int, Any] = {}
        self.program = self._copy(program)

    def _copy(self, value: Any) -> Any:
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, dspy.Module | dspy.Tool | dspy.History):
            own = self._copies[id(value)] = copy(value)
            for name, item in vars(value).items():
                is_dspys = name in ("history", "callbacks") and isinstance(item, list)  # its log of calls is long
                vars(own)[name] = list(item) if is_dspys else self._copy(item)
            self.tools += [own] if isinstance(own, dspy.Tool) else []
        elif isinstance(value, dict):
            own = self._copies[id(value)] = copy(value)
            for key, item in value.items():
                own[key] = self._copy(item)
        elif isinstance(value, list | deque | set):
            own = self._copies[id(value)] = copy(value)
            own.clear()
            (own.update if isinstance(own, set) else own.extend)(map(self._copy, value))
        elif type(value) is tuple:
            own = tuple(map(self._copy, value))
        elif isinstance(value, MethodType) and isinstance(value.__self__, dspy.Module):
            own = MethodType(value.__func__, self._copy(value.__self__))
        elif isinstance(value, FunctionType) and any(map(_holds_a_module, value.__closure__ or ())):
            own = self._rebound(value)
        else:
            own, kind = value, type(value)
            fixed = callable(value) or isinstance(value, Enum | ModuleType) or kind.__module__.startswith("dspy.")
            self.shared |= {kind.__name__} if hasattr(value, "__dict__") and not fixed else set()
        return own

    def _rebound(self, function: FunctionType) -> FunctionType:
        """A function that was defined in ``__init__``, with the copy as its ``self``."""
        cells = [CellType(self._copy(c.cell_contents)) if _holds_a_module(c) else c for c in function.__closure__ or ()]
        own = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, tuple(cells))
        own.__kwdefaults__ = function.__kwdefaults__
        update_wrapper(own, function)
        return own


def _holds_a_module(cell: CellType) -> bool:
    return cell != CellType() and isinstance(cell.cell_contents, dspy.Module)
