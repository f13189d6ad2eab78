"""The requests that a case sends."""

import secrets
from dataclasses import dataclass, replace
from random import Random

import msgspec

from . import orders
from .cases import Api, Caching, Case
from .conversations import TURNS, conversation_scripts
from .prose import passage

CALLER_KEY = "sk-benchmark-caller-5f0c1d7e9a3b48c6a2d4e6f8"
PUBLIC_MODEL = {Api.CHAT: "assistant", Api.MESSAGES: "writer"}
TRANSLATED_MODEL = "translator"
UNCHECKED_MODEL = "unchecked"

# A unique body holds a tag for the run, then a serial number. load.lua fills in the same slot.
SLOT = b"@" * 24

_MINIMAL_HEADERS = {"authorization": f"Bearer {CALLER_KEY}", "content-type": "application/json"}
HEADER_SETS = {
    "minimal": _MINIMAL_HEADERS,
    "sdk": {
        "Accept-Encoding": "gzip, deflate",
        "Connection": "keep-alive",
        **_MINIMAL_HEADERS,
        "accept": "application/json",
        "user-agent": "OpenAI/Python 3.76.1",
        "x-stainless-lang": "python",
        "x-stainless-package-version": "3.76.1",
        "x-stainless-os": "Linux",
        "x-stainless-arch": "x64",
        "x-stainless-runtime": "CPython",
        "x-stainless-runtime-version": "3.11.7",
        "x-stainless-async": "false",
        "x-stainless-retry-count": "0",
        "x-stainless-read-timeout": "600",
    },
}


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict[str, str]
    body: bytes
    # If there are any, load.lua sends these instead: the turns of one script, then those of the next.
    scripts: tuple[tuple[bytes, ...], ...] = ()

    @property
    def bodies(self) -> list[bytes]:
        return [body for script in self.scripts for body in script] or [self.body]

    def numbered(self, tag: str, serial: int) -> "Call":
        """This call with its slot filled, if it has one."""
        return replace(self, body=self.body.replace(SLOT, b"%s%012d" % (tag.encode(), serial)))

    def on_the_wire(self, port: int) -> bytes:
        headers = {"Host": f"127.0.0.1:{port}", **self.headers, "Content-Length": len(self.body)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {self.path} HTTP/1.1\r\n{lines}\r\n".encode() + self.body


def new_tag() -> str:
    return secrets.token_hex(6)


def call_for(case: Case, header_set: str) -> Call:
    headers = HEADER_SETS[header_set]
    if case.api is Api.MESSAGES:
        headers = {**headers, "anthropic-version": "2023-06-01"}
    if case.conversations:
        scripts = conversation_scripts(PUBLIC_MODEL[case.api], SLOT.decode(), case.body_bytes)
        return Call(case.api.value, headers, scripts[0][TURNS // 2], scripts)
    return Call(case.api.value, headers, _body(case))


def _body(case: Case) -> bytes:
    random = Random(case.body_bytes)
    reference = SLOT.decode() if case.caching is Caching.STORE else "7" * len(SLOT)
    messages = [{"role": "user", "content": f"What should I check first for order {reference}?"}]
    fields = {
        "model": TRANSLATED_MODEL if case.translated else PUBLIC_MODEL[case.api],
        **({"stream": True} if case.stream else {}),
        "messages": messages,
        "max_tokens": 1024,
        "temperature": 0.7 if case.caching is Caching.BYPASS else 0,
    }
    # The last exchange shrinks to fit, so the body ends close to the size that the case names.
    while (room := case.body_bytes - len(msgspec.json.encode(fields))) > 100:
        length = min(random.randrange(300, 2400), case.body_bytes // 4, (room - 70) * 3 // 4)
        messages[-1:-1] = _exchange(random, length)
    if case.schema:
        form = {"name": "Order", "strict": True, "schema": orders.SCHEMA}
        fields["response_format"] = {"type": "json_schema", "json_schema": form}
    return msgspec.json.encode(fields if case.checked else fields | {"model": UNCHECKED_MODEL})


def _exchange(random: Random, length: int) -> list[dict[str, str]]:
    return [
        {"role": "user", "content": passage(random, length // 3)},
        {"role": "assistant", "content": passage(random, length - length // 3)},
    ]
