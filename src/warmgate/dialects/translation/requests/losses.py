"""What a target is not sent. A hint is listed; anything else is refused, unless the profile drops it."""

import re

from warmgate.core.errors import ApiError
from warmgate.core.labels import name_matches
from warmgate.dialects.profiles import Profile

MAX_LISTED = 32
_LONGEST_NAME = 64
_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]")

# Fields that say how to bill, log, cache or trim a request, and not what to answer.
HINT_FIELDS = frozenset(
    {"user", "safety_identifier", "metadata", "client_metadata", "store", "storage_routing", "diagnostics"}
    | {"service_tier", "speed", "server_timeout_minutes", "fallbacks", "fallback_credit_token"}
    | {"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "cache_control", "prediction"}
    | {"context_management", "truncation", "max_tool_calls", "stream_options", "usage"}
    | {"reasoning.context", "reasoning.generate_summary", "reasoning.exclude", "reasoning.summary"}
    | {"thinking.display", "thinking.keep", "thinking.block_binding", "output_config.task_budget"}
)


class UnsupportedError(ApiError):
    def __init__(self, param: str, message: str) -> None:
        super().__init__(400, "unsupported_parameter", message, param=param)


class Losses:
    def __init__(self, profile: Profile, issuer: str) -> None:
        self._patterns = profile.drop_fields
        self._issuer = issuer
        self._names: dict[str, None] = {}

    def is_withheld(self, name: str) -> bool:
        """Whether to leave out what could be sent. That takes its exact name, so `*` only ends refusals."""
        return name in self._patterns

    def drop(self, name: str) -> None:
        self._names[name] = None

    def refuse(self, name: str, param: str | None = None, problem: str = "", key: str = "") -> None:
        """Returns only if the profile says to do without `name`. `key` is the one that would allow it."""
        if any(name_matches(pattern, name) for pattern in self._patterns):
            self.drop(name)
            return
        name = name[:_LONGEST_NAME]
        subject = f"`{name}`" if param in (None, name) else f"`{name}` (in `{param}`)"
        cure = f" If the model can take it, set `{key}` there instead." if key else ""
        message = (
            f"{subject} cannot be translated for the upstream `{self._issuer}`{problem and ': '}{problem}. "
            f"To go on without it, add `{name}` to `drop_fields` in that upstream's `profile`.{cure}"
        )
        raise UnsupportedError(param or name, message)

    def listed(self) -> tuple[str, ...]:
        names = sorted({_UNSAFE.sub("_", name[:_LONGEST_NAME]) or "_" for name in self._names})
        return tuple(names if len(names) <= MAX_LISTED else [*names[: MAX_LISTED - 1], "..."])
