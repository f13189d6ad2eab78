"""What the soak's well-behaved callers do."""

import asyncio
import json
import random
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

import aiohttp

from . import answers, wire
from .everything import TENANTS, key_of
from .witness import RefusedError, Witness, WrongReplyError, require

_WORDINGS = (
    "What is the status of order {}?",
    "what is the status of order {}",
    "What is the sttaus of order {}?",
    "Tell me the status of order {}.",
)
_SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
_EXPECTED_REFUSALS = (429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Caller:
    session: aiohttp.ClientSession
    port: int
    witness: Witness
    chance: random.Random
    tenant: str

    def some_order(self) -> int:
        """A few are asked for all the time, some often enough to be on disk, and the rest once."""
        return self.chance.randrange(self.chance.choice((3, 3, 40, 10**9, 10**9)))

    def stranger(self) -> "Caller":
        return replace(self, tenant=next(tenant for tenant in TENANTS if tenant != self.tenant))

    async def send(self, method: str, path: str, expect: int = 200, **content: object) -> str:
        headers = {"authorization": f"Bearer {key_of(self.tenant)}"}
        async with self.session.request(method, path, headers=headers, **content) as reply:
            body = await reply.text()
        if reply.status in _EXPECTED_REFUSALS:
            raise RefusedError(str(reply.status))
        if reply.status == 422 and "schema" in body:
            raise RefusedError("422")
        require(reply.status == expect, f"{method} {path}: {reply.status} {body[:200]}")
        if status := reply.headers.get("cache-status"):
            self.witness.cache[status.removeprefix("warmgate; ").partition("; ttl")[0]] += 1
        return body

    async def json(self, method: str, path: str, **content: object) -> wire.Json:
        return json.loads(await self.send(method, path, **content))

    async def ask(self, api: str, request: wire.Json, orders: set[int]) -> None:
        body = await self.send("POST", wire.PATHS[api], json=request)
        streams = request.get("stream")
        text, ending = (
            wire.text_of_stream(body) if streams else (wire.text_of_plain(api, json.loads(body)), "well")
        )
        require(ending != "silently", f"a stream ended without its last event or an error: {body[-200:]!r}")
        self.witness.check_text(self.tenant, orders, text, whole=ending == "well")
        if ending == "error":
            raise RefusedError("error event")


async def any_api(caller: Caller) -> None:
    chance, order = caller.chance, caller.some_order()
    api = chance.choice(list(wire.PATHS))
    model = chance.choice(("pool", "pool", "ruled", "claude", "gpt", "passing"))
    question = "Some background. " * chance.choice((0, 0, 0, 300)) + _WORDINGS[0].format(order)
    request = wire.request(
        api, model, question, stream=chance.random() < 0.5, temperature=chance.choice((0, 0, 0, 1))
    )
    await caller.ask(api, request, {order})


async def all_at_once(caller: Caller) -> None:
    order = caller.chance.randrange(10**9)
    request = wire.request("chat", "pool", _WORDINGS[0].format(order), stream=caller.chance.random() < 0.5)
    calls = [one.ask("chat", request, {order}) for one in (caller, caller, caller.stranger())]
    failures = [end for end in await asyncio.gather(*calls, return_exceptions=True) if end]
    if failures:
        raise min(failures, key=lambda failure: isinstance(failure, RefusedError))


async def similar(caller: Caller) -> None:
    order = caller.some_order()
    for one in (caller, caller, caller.stranger()):
        question = caller.chance.choice(_WORDINGS).format(order)
        await one.ask("chat", wire.request("chat", "similar", question), {order})


async def structured(caller: Caller) -> None:
    order, streams = caller.some_order(), caller.chance.random() < 0.5
    shape = {
        "type": "json_schema",
        "json_schema": {"name": "status", "schema": _SCHEMA | {"title": f"t{order % 100}"}},
    }
    request = wire.request(
        "chat", "similar", _WORDINGS[0].format(order), response_format=shape, stream=streams
    )
    body = await caller.send("POST", wire.PATHS["chat"], json=request)
    text, ending = (
        wire.text_of_stream(body) if streams else (wire.text_of_plain("chat", json.loads(body)), "well")
    )
    if ending == "error":
        raise RefusedError("error event")
    caller.witness.check_text(caller.tenant, {order}, json.loads(text)["answer"])


async def embeddings(caller: Caller) -> None:
    texts = [f"order {caller.some_order()}" for _ in range(4)]
    reply = await caller.json("POST", "/v1/embeddings", json={"model": "numbered", "input": texts})
    vectors = {item["index"]: item["embedding"] for item in reply["data"]}
    for index, text in enumerate(texts):
        require(vectors[index][:-1] == answers.vector(text), f"not the vector of {text}")
        caller.witness.check_owner(caller.tenant, int(vectors[index][-1]))


async def stored_response(caller: Caller) -> None:
    first, second = caller.chance.sample(range(10**9), 2)
    made = await caller.json(
        "POST", "/v1/responses", json=wire.request("responses", "pool", f"order {first}")
    )
    path = f"/v1/responses/{made['id']}"
    for reply in (made, await caller.json("GET", path)):
        caller.witness.check_text(caller.tenant, {first}, wire.text_of_plain("responses", reply))
    await caller.stranger().send("GET", path, expect=404)
    sequel = wire.request(
        "responses", "pool", f"order {second}", previous_response_id=made["id"], stream=True
    )
    await caller.ask("responses", sequel, {first, second})
    await caller.send("DELETE", path)


async def document(caller: Caller) -> None:
    order = caller.chance.randrange(10**9)
    upload = aiohttp.FormData({"purpose": "assistants"})
    upload.add_field(
        "file", f"# Parcels\n\nThe parcel of order {order} has left.\n".encode() * 20, filename="a.md"
    )
    async with AsyncExitStack() as cleanup:
        file = (await caller.json("POST", "/v1/files", data=upload))["id"]
        cleanup.push_async_callback(caller.send, "DELETE", f"/v1/files/{file}")
        store = (await caller.json("POST", "/v1/vector_stores", json={"file_ids": [file]}))["id"]
        path = f"/v1/vector_stores/{store}"
        cleanup.push_async_callback(caller.send, "DELETE", path)
        await _until_indexed(caller, f"{path}/files/{file}")
        found = await caller.send("POST", f"{path}/search", json={"query": "parcel"})
        require(answers.orders_in(found) == {order}, f"searched for {order}, found {found[:200]}")
        await caller.stranger().send("POST", f"{path}/search", expect=404, json={"query": "parcel"})
        tools = [{"type": "file_search", "vector_store_ids": [store]}]
        await caller.ask("chat", wire.request("chat", "pool", "Has the parcel left?", tools=tools), {order})


async def over_a_limit(caller: Caller) -> None:
    await any_api(replace(caller, tenant=caller.chance.choice(("hasty", "poor"))))


async def _until_indexed(caller: Caller, path: str) -> None:
    for _ in range(300):
        if (file := await caller.json("GET", path))["status"] != "in_progress":
            require(file["status"] == "completed", f"a file was not indexed: {file['last_error']}")
            return
        await asyncio.sleep(0.3)
    raise WrongReplyError("a file was never indexed")
