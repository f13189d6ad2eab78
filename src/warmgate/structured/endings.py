"""How each API says that an answer was cut off or refused, and so cannot be held to a schema."""

from collections.abc import Mapping
from types import MappingProxyType

from warmgate.structured.verdicts import Ending

# The APIs' words do not clash. Any other word claims a whole answer, which is then checked.
_BY_REASON: Mapping[str, Ending] = MappingProxyType(
    dict.fromkeys(("length", "model_length", "max_tokens", "max_output_tokens"), Ending.CUT_OFF)
    | dict.fromkeys(("model_context_window_exceeded", "pause_turn", "compaction"), Ending.CUT_OFF)
    | dict.fromkeys(("incomplete", "queued", "in_progress", "cancelled"), Ending.CUT_OFF)
    | dict.fromkeys(("content_filter", "refusal", "sensitive"), Ending.REFUSED)
    | dict.fromkeys(("error", "failed"), Ending.FAILED)
)


def ending_of(reason: str | None, has_refused: bool, has_called: bool) -> Ending:
    if has_refused:
        return Ending.REFUSED
    return _BY_REASON.get(reason or "") or (Ending.CALLED_TOOLS if has_called else Ending.ANSWERED)


def is_callers_tool(item_type: str | None) -> bool:
    """Whether a Response's item waits for the caller, as against a tool that the provider has run."""
    return item_type in (
        *("function_call", "custom_tool_call", "computer_call", "mcp_approval_request"),
        *("local_shell_call", "shell_call", "apply_patch_call", "tool_search_call"),
    )
