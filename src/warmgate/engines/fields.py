"""A request's top-level fields, and the errors that name one."""

from typing import Any

import msgspec

from warmgate.core.errors import ApiError
from warmgate.engines.limits import DEEPEST_VALUE

NO_EFFECT_ON_THE_ANSWER = frozenset(
    {
        *("metadata", "prediction", "prompt_cache_key", "prompt_cache_retention"),
        *("safety_identifier", "service_tier", "store", "user"),
    }
)
# Features that the model lacks, with the values that ask nothing of them.
SWITCHED_OFF: dict[str, tuple[object, ...]] = {
    "function_call": ("none", "auto"),
    "functions": ([],),
    "logprobs": (False,),
    "modalities": (["text"],),
    "reasoning_effort": ("none",),
    "top_logprobs": (0,),
    "verbosity": ("medium",),
}


class Fields:
    """A request's fields. Reading one takes it away, so what remains was not understood."""

    def __init__(self, body: bytes) -> None:
        try:
            fields = msgspec.json.decode(body, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ApiError(400, "invalid_json", f"The body is not a JSON object: {error}") from error
        if _is_too_deep(fields):
            raise ApiError(400, "invalid_json", f"The body is nested more than {DEEPEST_VALUE} levels deep.")
        self._unread = {name: value for name, value in fields.items() if value is not None}

    def take(self, name: str, kind: Any, default: Any) -> Any:
        if name not in self._unread:
            return default
        try:
            return msgspec.convert(self._unread.pop(name), kind)
        except msgspec.ValidationError as error:
            raise invalid(name, str(error)) from error

    def require(self, name: str, kind: Any) -> Any:
        if name not in self._unread:
            raise ApiError(400, "missing_required_parameter", f"`{name}` is required.", param=name)
        return self.take(name, kind, None)

    def refuse_the_rest(self) -> None:
        for name, value in self._unread.items():
            if name not in NO_EFFECT_ON_THE_ANSWER and value not in SWITCHED_OFF.get(name, ()):
                raise unsupported(name, "this parameter")


def _is_too_deep(fields: dict[str, Any]) -> bool:
    level: list[Any] = [fields]
    for _ in range(DEEPEST_VALUE):
        values = (value for node in level for value in (node.values() if isinstance(node, dict) else node))
        level = [value for value in values if isinstance(value, dict | list)]
    return bool(level)


def unsupported(field: str, what: str) -> ApiError:
    message = f"`{field}`: the local model does not support {what}."
    return ApiError(400, "unsupported_parameter", message, param=field)


def invalid(field: str, reason: str) -> ApiError:
    return ApiError(400, "invalid_value", f"Invalid `{field}`: {reason}.", param=field)
