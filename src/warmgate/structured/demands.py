"""Where a request asks for JSON, in any API's shape. A malformed field is the upstream's to refuse."""

import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.dialects.translation.requests.raw_objects import Members, all_elements, encoded, members, text

VLLM_FIELDS = ("guided_json", "structured_outputs")
_FORMAT_FIELDS: Mapping[Api, tuple[str, ...]] = MappingProxyType(
    {
        "chat": ("response_format", *VLLM_FIELDS),
        "responses": ("text",),
        "messages": ("output_config", "output_format"),
    }
)
DEMANDING_FIELDS = frozenset({"tools", *(name for names in _FORMAT_FIELDS.values() for name in names)})
_STRICT = re.compile(rb'"strict"\s*:\s*true')
_OFFERING_FIELDS = frozenset({"tools", "functions", "prompt", "thread", "conversation", "mcp_servers"})
_TOOLS = re.compile(rb'"tools"')

Path = tuple[str | int, ...]


class Demand(NamedTuple):
    path: Path  # to the schema, or to whatever asks for any object
    schema: bytes | None  # None for any object
    tool: str | None = None  # None for the answer's text

    @property
    def where(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)[1:]


def demanding_fields(api: Api, fields: Members) -> Members:
    """Those that the demands follow from, found without reading them."""
    found = {name: fields[name] for name in _FORMAT_FIELDS[api] if name in fields}
    if "tools" in fields and _STRICT.search(memoryview(fields["tools"])):
        found["tools"] = fields["tools"]
    return found


def offers_tools(api: Api, fields: Members) -> bool:
    """Errs towards yes: a stored prompt, a thread or an item of the input may bring its own."""
    if not _OFFERING_FIELDS.isdisjoint(fields):
        return True
    return api == "responses" and "input" in fields and bool(_TOOLS.search(memoryview(fields["input"])))


def demands_in(fields: Members) -> Iterator[Demand]:
    """Raises ApiError."""
    for name, raw in fields.items():
        if name == "tools":
            yield from _strict_tools(raw, (name,))
        elif name == "guided_json":
            yield from _guided(raw, (name,))
        elif name == "structured_outputs":
            options = members(raw)
            yield from _guided(options.get("json"), (name, "json"))
            if _is_true(options.get("json_object")):
                yield Demand((name, "json_object"), None)
        elif name in ("text", "output_config"):
            yield from _format(members(members(raw).get("format")), (name, "format"))
        else:
            yield from _format(members(raw), (name,))


def with_value_at(holder: Raw, path: Path, value: Raw) -> Raw:
    if not path:
        return value
    step, *rest = path
    if isinstance(step, str):
        named = members(holder)
        return encoded(named | {step: with_value_at(named[step], tuple(rest), value)})
    listed = all_elements(holder, "tools")
    listed[step] = with_value_at(listed[step], tuple(rest), value)
    return encoded(listed)


def _format(form: Members, path: Path) -> Iterator[Demand]:
    """llama.cpp and Fireworks also take a schema beside `json_object`."""
    if text(form.get("type")) in ("json_schema", "json_object"):
        if inner := members(form.get("json_schema")):
            form, path = inner, (*path, "json_schema")
        schema = _given(form.get("schema"))
        yield Demand(path if schema is None else (*path, "schema"), schema)


def _guided(raw: Raw | None, path: Path) -> Iterator[Demand]:
    """vLLM takes a schema, or its text."""
    if (schema := _given(raw)) is not None:
        yield Demand(path, schema if (written := text(raw)) is None else written.encode())


def _strict_tools(tools: Raw, path: Path) -> Iterator[Demand]:
    for at, raw in enumerate(all_elements(tools, "tools")):
        tool, place = members(raw), (*path, at)
        if len(path) == 1 and text(tool.get("type")) == "namespace" and "tools" in tool:
            inner = _strict_tools(tool["tools"], (*place, "tools"))
            yield from (each._replace(tool=tool_key(text(tool.get("name")), each.tool)) for each in inner)
        if function := members(tool.get("function")):
            tool, place = function, (*place, "function")
        if _is_true(tool.get("strict")) and (name := text(tool.get("name"))):
            key = "input_schema" if "input_schema" in tool else "parameters"
            yield Demand((*place, key), _given(tool.get(key)), name)


def tool_key(namespace: str | None, name: str | None) -> str:
    return f"{namespace}.{name}" if namespace else name or ""


def _given(raw: Raw | None) -> bytes | None:
    return None if raw is None or bytes(raw) == b"null" else bytes(raw)


def _is_true(raw: Raw | None) -> bool:
    return raw is not None and bytes(raw) == b"true"
