"""`previous_response_id`, item references and stored responses, for upstreams that keep nothing."""

import asyncio
from collections.abc import Sequence

import msgspec
from msgspec import Raw

from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.responses_history import (
    OWN_RESPONSE,
    id_of,
    in_full,
    input_items,
    origin_of,
    output_items,
)
from warmgate.dialects.translation.requests.raw_objects import members, text
from warmgate.pipeline.call import Turn
from warmgate.stores.response_store import ResponseStore, StoredTurn


class ForgottenError(ApiError):
    def __init__(self, named: ProviderId) -> None:
        # Agents that match on OpenAI's code send their whole history instead.
        is_response = named.kind == "response"
        super().__init__(
            400 if is_response else 404,
            "previous_response_not_found" if is_response else "not_found",
            f"There is no {named.kind} with id {named.id[:100]!r}. It may have expired (`responses.ttl`).",
            param="previous_response_id" if is_response else "input",
        )
        self.named = named


def is_own(named: ProviderId) -> bool:
    if named.kind == "response":
        return named.id.startswith(OWN_RESPONSE)
    return named.kind == "item" and origin_of(named.id) is not None


class Histories:
    def __init__(self, store: ResponseStore, is_shared: bool) -> None:
        self._store, self._is_shared = store, is_shared

    def keep(self, tenant: str, turn: Turn, response: bytes) -> asyncio.Future[None] | None:
        """If other processes read the store, the reply waits for the future."""
        self._store.add(tenant, id_of(response), turn.previous, StoredTurn(turn.input, response))
        return self._store.written() if self._is_shared else None

    async def fill_in(
        self, envelope: Envelope, own: Sequence[ProviderId], tenant: str
    ) -> tuple[Envelope, Turn]:
        """The request with all that its `own` ids stand for written out. Raises ApiError."""
        given = bytes(envelope.fields.get("input", b"[]"))
        if not given.startswith((b'"', b"[", b"null")):
            raise ApiError(400, "invalid_type", "`input` must be a string or a list of items.", param="input")
        items = await self._with_references_resolved(input_items(given), own, tenant)
        turn, earlier = Turn(None, msgspec.json.encode(items)), []
        fields = dict(envelope.fields)
        for previous in (each for each in own if each.kind == "response"):
            if (history := await self._store.history(tenant, previous.id)) is None:
                raise ForgottenError(previous)
            earlier = await asyncio.to_thread(_items_of, history)
            turn = turn._replace(previous=previous.id)
            del fields["previous_response_id"]
        return Envelope(msgspec.json.encode({**fields, "input": earlier + items})), turn

    async def answer(self, tenant: str, name: str, method: bytes, action: bytes, query: bytes) -> bytes:
        """A call on a stored response. `action` is what follows its id in the path."""
        turn = (await self._store.find(tenant, [name])).get(name)
        if turn is None:
            raise ApiError(404, "not_found", f"There is no response with id {name[:100]!r}.")
        if method == b"DELETE":
            await self._store.delete(tenant, name)
            return msgspec.json.encode({"id": name, "object": "response", "deleted": True})
        if action == b"/input_items":
            return await asyncio.to_thread(_listing, name, turn, b"order=asc" in query.split(b"&"))
        if action or b"stream=true" in query.lower().split(b"&"):
            raise ApiError(400, "not_background", "Only a background response can be cancelled or followed.")
        return turn.response

    async def _with_references_resolved(
        self, items: list[Raw], own: Sequence[ProviderId], tenant: str
    ) -> list[Raw]:
        origins = {each.id: origin for each in own if each.kind == "item" and (origin := origin_of(each.id))}
        if not origins:
            return items
        turns = await self._store.find(tenant, list({name for name, _ in origins.values()}))
        outputs = {name: output_items(turn.response) for name, turn in turns.items()}
        found = {}
        for item_id, (name, at) in origins.items():
            if at >= len(outputs.get(name, ())):
                raise ForgottenError(ProviderId("item", item_id))
            found[item_id] = outputs[name][at]
        # Each stands in once, so that a small request cannot grow into a huge one.
        return [found.pop(text(members(item).get("id")) or "", item) for item in items]


def _items_of(history: list[StoredTurn]) -> list[Raw]:
    return [item for turn in history for item in (*input_items(turn.input), *output_items(turn.response))]


def _listing(name: str, turn: StoredTurn, is_ascending: bool) -> bytes:
    stem = name.replace("resp_", "in_")
    data = [{"id": f"{stem}_{at}", **in_full(item)} for at, item in enumerate(input_items(turn.input))]
    if not is_ascending:
        data.reverse()
    first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    return msgspec.json.encode(
        {"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": False}
    )
