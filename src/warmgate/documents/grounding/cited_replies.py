"""Adds citations to a whole reply. Its text is not changed."""

from collections.abc import Sequence

from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.dialects.translation.requests.raw_objects import Members, elements, encoded, members, text
from warmgate.documents.grounding.citations import Json, Sources, citations_for, search_call


def cited_reply(api: Api, body: bytes, sources: Sources) -> bytes:
    reply = members(Raw(body))
    if api == "chat" and "choices" in reply:
        choices = map(members, elements(reply["choices"]))
        return bytes(
            encoded(reply | {"choices": encoded([_cited_choice(each, sources) for each in choices])})
        )
    if api == "messages" and "content" in reply:
        return bytes(encoded(cited_holder(api, reply, sources)))
    return bytes(encoded(cited_response(reply, sources))) if "output" in reply else body


def cited_response(response: Members, sources: Sources) -> Members:
    items = [cited_holder("responses", members(item), sources) for item in elements(response.get("output"))]
    if sources.call_id is None:
        return response | {"output": encoded(items)}
    is_begun = bool(items) or text(response.get("status")) not in ("queued", "in_progress")
    output = encoded([search_call(sources), *items] if is_begun else [])
    return response | {"output": output, "tools": sources.tools or encoded([])}


def cited_holder(api: Api, holder: Members, sources: Sources) -> Members:
    """A message or an item, whose `content` is a list of parts."""
    parts = [cited_part(api, members(part), sources) for part in elements(holder.get("content"))]
    return holder | {"content": encoded(parts)} if parts else holder


def cited_part(api: Api, part: Members, sources: Sources) -> Members:
    if text(part.get("type")) not in ("text", "output_text"):
        return part
    name = "citations" if api == "messages" else "annotations"
    return with_more(part, name, citations_for(api, text(part.get("text")) or "", sources))


def with_more(holder: Members, name: str, citations: Sequence[Json]) -> Members:
    return holder | {name: encoded([*elements(holder.get(name)), *citations])} if citations else holder


def _cited_choice(choice: Members, sources: Sources) -> Members:
    message = members(choice.get("message"))
    citations = citations_for("chat", text(message.get("content")) or "", sources)
    return (
        choice | {"message": encoded(with_more(message, "annotations", citations))} if citations else choice
    )
