"""Compressed replies on the gateway's own server."""

import gzip
import json

import openai
import pytest
import zstandard

from tests.support.calling import HIT, request_bytes
from tests.support.samples import DONE, STOP, ask, completion, word
from warmgate.http.codings import choose_coding

TEXT = "A long answer. 很长的回答。" * 2000
GZIP = {"accept-encoding": "gzip"}


@pytest.fixture
def gateway(start, upstream):
    upstream.script = lambda turn: turn.reply(completion(TEXT))
    return start(http={"compress": "always"})


@pytest.mark.parametrize(
    ("offer", "name"),
    [
        (b"gzip, deflate, br, zstd", b"zstd"),
        (b"GZip", b"gzip"),
        (b"zstd;q=0.5, gzip ; Q=0.8", b"gzip"),
        (b"*", b"zstd"),
        (b"*, zstd;q=0", b"gzip"),
        (b"gzip;q=0.000", None),
        (b"gzip;q=0.5, identity", None),
        (b"gzip;q=nan, zstd;q=7,,", None),
        (b"br", None),
        (b"", None),
    ],
)
def test_the_callers_weights_choose_the_coding(offer, name):
    assert getattr(choose_coding(offer), "name", None) == name


@pytest.mark.parametrize(("name", "unpack"), [("gzip", gzip.decompress), ("zstd", zstandard.decompress)])
def test_misses_and_hits_are_compressed_and_stored_plain(gateway, name, unpack):
    miss, hit = (gateway.post(ask(), headers={"accept-encoding": name}) for _ in range(2))
    plain = gateway.post(ask())
    assert unpack(miss.body) == unpack(hit.body) == plain.body
    assert (hit.cache, plain.cache) == (HIT, HIT)
    assert [each.headers["content-encoding"] for each in (miss, hit, plain)] == [name, name, None]
    assert {each.headers["vary"] for each in (miss, hit, plain)} == {"accept-encoding"}


def test_small_replies_and_streams_are_left_alone(gateway, upstream):
    upstream.script = lambda turn: turn.reply(completion("short " * 1000))
    replies = [gateway.post(ask(), headers=GZIP)]
    upstream.script = lambda turn: turn.stream(word(TEXT), STOP, DONE)
    replies += [gateway.post(ask("More", stream=True), headers=GZIP) for _ in range(2)]
    assert replies[-1].cache == HIT
    assert {(each.headers["content-encoding"], each.headers["vary"]) for each in replies} == {(None, None)}


@pytest.mark.parametrize(
    ("mode", "is_loopback", "coding"),
    [("remote", True, None), ("remote", False, "gzip"), ("never", False, None)],
)
def test_the_setting_says_who_gets_it(gateway, monkeypatch, mode, is_loopback, coding):
    assert gateway.reload(http={"compress": mode}, allow_open=True).status == 200
    monkeypatch.setattr("warmgate.http.server_connection.is_loopback", lambda host: is_loopback)
    assert gateway.post(ask(), headers=GZIP).headers["content-encoding"] == coding


def test_pipelined_replies_keep_their_order(gateway):
    large = request_bytes(ask(), extra="Accept-Encoding: gzip\r\n")
    wire = gateway.wire().send((large + request_bytes(ask(model="unknown"))) * 3)
    for _ in range(3):
        assert json.loads(gzip.decompress(wire.reply()[2]))["choices"][0]["message"]["content"] == TEXT
        assert wire.reply()[0] == 404


def test_the_official_sdk_reads_it(gateway):
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as sdk:
        reply = sdk.chat.completions.with_raw_response.create(**ask())
    assert reply.headers["content-encoding"] in ("gzip", "zstd")
    assert reply.parse().choices[0].message.content == TEXT
