"""Tool names and call ids in a target's alphabet. A history keeps its aliases as it grows."""

import re
from collections import Counter
from hashlib import blake2s
from types import MappingProxyType

from warmgate.dialects.translation.requests.model import Tool, ToolKey
from warmgate.dialects.translation.requests.openai_shapes import PLAIN_NAMESPACE
from warmgate.dialects.translation.terms import CallersTool

_LONGEST_NAME = 64
_NAME = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{_LONGEST_NAME - 1}}}")
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_DIGEST = 9
_CALL_IDS = MappingProxyType(
    {
        "any": re.compile(r".+"),
        "short": re.compile(r".{1,40}"),
        "plain": re.compile(r"[A-Za-z0-9_-]{1,64}"),
        "nine": re.compile(r"[A-Za-z0-9]{9}"),
    }
)


def _digest(*parts: object) -> str:
    return blake2s(repr(parts).encode()).hexdigest()[:_DIGEST]


def fitted_name(name: str) -> str:
    return name if _NAME.fullmatch(name) else _alias(name, None)


def _alias(name: str, salt: object) -> str:
    """Keeps both ends of a long name: the server is at its start, and the action at its end."""
    plain, room = _NOT_IN_NAME.sub("_", name), _LONGEST_NAME - _DIGEST - 2
    if len(plain) > room:
        plain = plain[: room // 3] + plain[room // 3 - room :]
    return f"{'' if plain[:1].isalpha() else '_'}{plain}_{_digest(name, salt)}"


class ToolNames:
    def __init__(self, tools: list[Tool]) -> None:
        self.callers: dict[str, CallersTool] = {}
        self._names: dict[ToolKey, str] = {}
        self._clashes: Counter[str] = Counter()
        # A tool outside any namespace has the first claim to its name.
        for tool in sorted(tools, key=lambda tool: tool.namespace is not None):
            if (key := ToolKey(tool.namespace, tool.name)) not in self._names:
                self._names[key] = self.unused(_joined(key))
            self.callers[self._names[key]] = CallersTool(tool.name, tool.namespace, tool.is_custom)
        # Some clients leave the namespace out when they send a call back.
        for key, name in list(self._names.items()):
            self._names.setdefault(ToolKey(None, key.name), name)

    def of(self, namespace: str | None, name: str) -> str:
        key = ToolKey(namespace, name)
        return self._names.get(key) or fitted_name(_joined(key))

    def unused(self, wanted: str) -> str:
        name = fitted_name(wanted)
        while name in self.callers:
            self._clashes[wanted] += 1
            name = _alias(wanted, self._clashes[wanted])
        return name


def _joined(key: ToolKey) -> str:
    if not key.namespace or key.namespace == PLAIN_NAMESPACE:
        return key.name
    # Each of a namespace's tools comes through here, so an absurd name is not copied whole.
    return f"{key.namespace[: 4 * _LONGEST_NAME].removesuffix('__')}__{key.name}"


class CallIds:
    """Some models number their calls afresh in each turn, while Anthropic refuses an id that it has seen."""

    def __init__(self, style: str) -> None:
        self._fits = _CALL_IDS[style].fullmatch
        self._prefix = "" if style == "nine" else "call_"
        self._seen: Counter[str] = Counter()

    def new(self, given: str) -> str:
        repeats = self._seen[given]
        self._seen[given] += 1
        return given if not repeats and self._fits(given) else self._prefix + _digest(given, repeats)
