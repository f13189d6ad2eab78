"""The soak's upstreams, told apart by their paths. They fail, freeze and stop short at random."""

import asyncio
import itertools
import json
import random
import sys
import time
from contextlib import suppress

from aiohttp import web

from . import answers, wire

_FAULTS = {"none": 920, "slow": 30, "error": 15, "busy": 5, "frozen": 8, "frozen midway": 8, "cut": 14}
_FOREVER = 3600
_LONG_ANSWER = 6_000_000  # more than the kernel buffers for a caller that does not read


class Upstream:
    def __init__(self) -> None:
        self._serials = itertools.count(1)
        self._chance = random.Random(1)

    async def generate(self, request: web.Request) -> web.StreamResponse:
        asked = await request.text()
        api = next(api for api, path in wire.PATHS.items() if request.path.endswith(path))
        fault = self._fault(request.match_info["name"])
        await asyncio.sleep({"slow": 0.6, "frozen": _FOREVER}.get(fault, 0.02))
        if fault in ("error", "busy"):
            error = {"error": {"type": "api_error", "message": "A planned fault."}}
            return web.json_response(
                error, status=500 if fault == "error" else 429, headers={"retry-after": "1"}
            )
        serial = next(self._serials)
        text = self._text(asked, serial)
        if json.loads(asked).get("stream"):
            pieces = _cut(text, min(len(text) // 8, 50_000))
            return await _send(request, "text/event-stream", wire.streamed(api, serial, pieces), fault)
        body = json.dumps(wire.plain(api, serial, text))
        return await _send(request, "application/json", [half.encode() for half in _cut(body, 1500)], fault)

    async def embed(self, request: web.Request) -> web.Response:
        asked = await request.json()
        if self._chance.random() < 0.01:
            return web.json_response({"error": {"message": "A planned fault."}}, status=500)
        texts = [asked["input"]] if isinstance(asked["input"], str) else asked["input"]
        data = [
            {"object": "embedding", "index": index, "embedding": self._vector(asked["model"], text)}
            for index, text in enumerate(texts)
        ]
        usage = {"prompt_tokens": len(texts), "total_tokens": len(texts)}
        return web.json_response({"object": "list", "model": "m", "data": data[::-1], "usage": usage})

    def _vector(self, model: str, text: str) -> list[float]:
        return answers.vector(text) + [float(next(self._serials))] * (model == "numbered")

    def _fault(self, name: str) -> str:
        second = time.monotonic() % 60
        if name == "b" and second < 16:
            return "error" if second < 8 else "frozen"
        return self._chance.choices(list(_FAULTS), list(_FAULTS.values()))[0]

    def _text(self, asked: str, serial: int) -> str:
        text = answers.answer(
            answers.orders_in(asked), serial, _LONG_ANSWER if "at length" in asked else 2000
        )
        if "json_schema" not in asked:
            return text
        good = json.dumps({"answer": text})
        return self._chance.choices(
            [good, f"```json\n{good}\n```", json.dumps({"answer": [text]})], [8, 1, 1]
        )[0]


def _cut(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


async def _send(
    request: web.Request, content_type: str, writes: list[bytes], fault: str
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"content-type": content_type})
    with suppress(ConnectionError):
        await response.prepare(request)
        for number, data in enumerate(writes):
            if number == len(writes) // 2 and fault in ("cut", "frozen midway"):
                await asyncio.sleep(0 if fault == "cut" else _FOREVER)
                request.transport.abort()
                break
            await response.write(data)
            await asyncio.sleep(0.005)
    return response


async def _ready(_: web.Request) -> web.Response:
    return web.Response()


def main(port: int) -> None:
    upstream, app = Upstream(), web.Application()
    app.add_routes([web.post("/{name}" + path, upstream.generate) for path in wire.PATHS.values()])
    app.add_routes([web.post("/{name}/v1/embeddings", upstream.embed), web.get("/ready", _ready)])
    web.run_app(
        app, host="127.0.0.1", port=port, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
    )


if __name__ == "__main__":
    main(int(sys.argv[1]))
