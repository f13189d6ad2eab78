"""The requests that a run sends."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, cycle
from typing import Any, NamedTuple

import msgspec

from warmgate.structured.schemas.schema import Schema, any_object, compile_schema

KINDS = ("text", "stream", "json")
PROMPTS = (
    "Explain in two sentences why the sky is blue.",
    "用两句话说明为什么海水是咸的。",
    "Suggest a name for a bakery, and say in one sentence why it fits.",
    "Say in two sentences what a hash table is good for.",
    "推荐一道适合冬天的家常菜，并用一句话说明理由。",
    "Give one short tip for sleeping better.",
    "Translate into French: The train leaves at noon.",
)
_ASK_FOR_JSON = ' Reply in JSON, with a short "answer" and whether you are "sure".'
_ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"answer": {"type": "string"}, "sure": {"type": "boolean"}},
    "required": ["answer", "sure"],
    "additionalProperties": False,
}

Body = dict[str, Any]


class Call(NamedTuple):
    kind: str
    body: bytes
    is_streamed: bool
    schema: Schema | None


class Template(NamedTuple):
    body: Body
    schema: Schema | None

    @property
    def kind(self) -> str:
        return "json" if self.schema else "stream" if self.body.get("stream") else "text"

    def call(self, tag: str | None) -> Call:
        body = self.body if tag is None else _tagged(self.body, tag)
        return Call(self.kind, msgspec.json.encode(body), bool(body.get("stream")), self.schema)


class Workload:
    """`fields` replace those of every request, and a null removes one."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.templates: list[Template] = []
        self._fields = fields
        self._schemas: dict[bytes, Schema] = {}

    def add_prompt(self, prompt: str, kinds: Sequence[str], max_tokens: int) -> None:
        for kind in kinds:
            text = prompt + _ASK_FOR_JSON if kind == "json" else prompt
            body: Body = {"messages": [{"role": "user", "content": text}], "max_tokens": max_tokens}
            if kind == "stream":
                body["stream"] = True
            elif kind == "json":
                wish = {"name": "answer", "strict": True, "schema": _ANSWER_SCHEMA}
                body["response_format"] = {"type": "json_schema", "json_schema": wish}
            self.add_request(body)

    def add_request(self, given: Body) -> None:
        """Raises SchemaError."""
        body = {name: value for name, value in {**given, **self._fields}.items() if value is not None}
        self.templates.append(Template(body, self._schema_of(body.get("response_format"))))

    def lacks_a_model(self) -> bool:
        return any("model" not in each.body for each in self.templates)

    def fill_in_model(self, model: str) -> None:
        for template in self.templates:
            template.body.setdefault("model", model)

    def calls(self, is_unique: bool) -> Iterator[Call]:
        for number, template in zip(count(), cycle(self.templates)):
            yield template.call(_new_tag(number) if is_unique else None)

    def one_of_each_kind(self, is_unique: bool) -> list[Call]:
        firsts = {each.kind: each for each in reversed(self.templates)}
        return [firsts[kind].call(_new_tag(0) if is_unique else None) for kind in KINDS if kind in firsts]

    def _schema_of(self, wish: object) -> Schema | None:
        if not isinstance(wish, dict) or wish.get("type") not in ("json_schema", "json_object"):
            return None
        named = wish.get("json_schema")
        written = msgspec.json.encode(named.get("schema") if isinstance(named, dict) else None)
        if written not in self._schemas:
            self._schemas[written] = any_object() if written == b"null" else compile_schema(written)
        return self._schemas[written]


def _new_tag(number: int) -> str:
    """Digits, since caches of similar questions overlook a changed word sooner than a changed number."""
    return f"[{secrets.randbelow(10**9):09}{number}] "


def _tagged(body: Body, tag: str) -> Body:
    """The tag opens the last user message, so a shared system prompt stays shared, as in real traffic."""
    messages = list(body["messages"])
    at = max((at for at, each in enumerate(messages) if each.get("role") == "user"), default=-1)
    content = messages[at].get("content") or ""
    tagged = [{"type": "text", "text": tag}, *content] if isinstance(content, list) else f"{tag}{content}"
    messages[at] = messages[at] | {"content": tagged}
    return body | {"messages": messages}
