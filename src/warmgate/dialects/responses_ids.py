"""The provider-side objects that a Responses request names."""

from collections.abc import Iterator

from msgspec import Raw, Struct

from warmgate.core.envelope import Envelope
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import named_by

_NULL, _EMPTY = Raw(b"null"), Raw(b'""')


class Environment(Struct, gc=False):
    container_id: str | None = None


class _Automatic(Struct, gc=False):
    """A container that the provider is to make."""


class _Tool(Struct, gc=False):
    container: str | _Automatic | None = None
    environment: Environment | str | None = None  # a computer-use tool names its platform here


class _InputItem(Struct, gc=False):
    id: str | None = None
    type: str | None = None
    role: str | None = None
    container_id: str | None = None
    environment: Environment | None = None
    encrypted_content: Raw = _NULL

    def is_reference(self) -> bool:
        """Whether the provider fills this item in from what it has stored under the id."""
        if self.type == "reasoning":
            return self.encrypted_content in (_NULL, _EMPTY)
        return self.type == "item_reference" or (self.type is None and self.role is None)


def request_ids(envelope: Envelope) -> list[ProviderId]:
    found = [
        *named_by(envelope, "previous_response_id", "response"),
        *named_by(envelope, "conversation", "conversation"),
    ]
    for field in ("input", "items"):
        if envelope.has(field) and memoryview(envelope.fields[field])[0] == ord("["):
            for item in envelope.require(field, list[_InputItem]):
                if item.id:
                    found.append(ProviderId("item", item.id, is_read=item.is_reference()))
                found += _containers(item.container_id, item.environment)
    if envelope.has("tools"):
        for tool in envelope.require("tools", list[_Tool]):
            found += _containers(tool.container, tool.environment)
    return found


def _containers(named: object, environment: object) -> Iterator[ProviderId]:
    for name in (named, environment.container_id if isinstance(environment, Environment) else None):
        if isinstance(name, str) and name:
            yield ProviderId("container", name)
