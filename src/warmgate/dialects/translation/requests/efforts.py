"""Between levels of effort and budgets of thinking tokens."""

from types import MappingProxyType
from typing import get_args

from warmgate.core.config.profiles import Effort
from warmgate.dialects.translation.requests.model import Thinking

LEAST_BUDGET = 1024
_LEVELS: tuple[Effort, ...] = get_args(Effort)
_BUDGETS: MappingProxyType[Effort, int] = MappingProxyType(
    {"minimal": LEAST_BUDGET, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 32000}
)


def budget_of(thinking: Thinking) -> int:
    return max(thinking.budget or _BUDGETS.get(thinking.effort or "medium", 0), LEAST_BUDGET)


def effort_of(thinking: Thinking) -> Effort | None:
    if thinking.effort or thinking.budget is None:
        return thinking.effort
    return "low" if thinking.budget <= 4096 else "medium" if thinking.budget < _BUDGETS["high"] else "high"


def nearest(wanted: Effort, known: tuple[Effort, ...]) -> Effort | None:
    """The higher of two that are equally near. Some effort never becomes none."""
    usable = [
        level for level in reversed(_LEVELS) if level in known and (level != "none" or wanted == "none")
    ]
    return min(usable, key=lambda level: abs(_LEVELS.index(level) - _LEVELS.index(wanted)), default=None)
