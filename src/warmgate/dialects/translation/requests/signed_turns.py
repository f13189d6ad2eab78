"""Anthropic's rule for thinking on a budget: a turn that is still calling tools must begin with thinking."""

from collections.abc import Iterable

THINKING_TYPES = frozenset({"thinking", "redacted_thinking"})


def thinks_in_open_turn(newest_first: Iterable[tuple[str | None, list[str | None]]]) -> bool:
    """Takes each message's role and the types of its blocks. True also where no turn is open."""
    began_thinking = True
    for role, types in newest_first:
        if role == "assistant":
            began_thinking = bool(types) and types[0] in THINKING_TYPES
        elif role == "user" and "tool_result" not in types:
            break
    return began_thinking
