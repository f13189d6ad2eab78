"""HTTP/2, with and without TLS, and HTTP/3, on real connections."""

import asyncio
import gzip
import http.client
import json
import select
import signal
import socket
import ssl

import httpx
import openai
import pytest
import trustme
import yaml

from tests.support.calling import ADMIN, HIT, MISS, PATIENCE, eventually
from tests.support.multiplexing import Http2Caller, Http3Caller
from tests.support.samples import DONE, STOP, ask, completion, word
from warmgate.core.errors import SetupError

BOTH = {"http2": True, "http3": True}


@pytest.fixture
def ca_file(tmp_path, settings):
    authority = trustme.CA()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    settings.update(tls={"cert_file": tmp_path / "tls.pem"}, http=BOTH, limits={"body": "300KB"})
    return tmp_path / "ca.pem"


@pytest.fixture(params=["h2", "h2c", "h3"])
def version(request, settings, ca_file):
    if request.param == "h2c":
        settings.update(tls=None, http={"http2": True})
    return request.param


@pytest.fixture
def gateway(version, start):
    return start()


@pytest.fixture
def connect(gateway, version, ca_file, cleanup):
    def new_caller():
        kind = Http3Caller if version == "h3" else Http2Caller
        caller = kind(gateway.port, None if version == "h2c" else ca_file)
        cleanup.callback(caller.close)
        return caller

    return new_caller


@pytest.fixture
def caller(connect):
    return connect()


def begin_stream(caller, upstream):
    upstream.hold()
    calls = len(upstream.posts)
    reply = caller.begin(ask(f"Question {calls}", stream=True))
    caller.until(lambda: len(upstream.posts) > calls)
    turn = upstream.next_turn()
    turn.start()
    turn.send(word("a"))
    caller.until(lambda: reply.body == word("a"))
    return reply, turn


def reload(gateway, **sections):
    gateway.settings.update(sections)
    gateway.on_loop(gateway.serving.gateway.reload)


@pytest.mark.parametrize("stream", [False, True])
def test_calls_are_proxied_and_cached(caller, stream):
    first, second = (caller.post(ask(stream=stream)) for _ in range(2))
    assert (first.cache, second.cache, second.body, second.is_whole) == (MISS, HIT, first.body, True)
    assert json.loads(caller.post({}, "/admin/cache/purge", ADMIN).body) == {"purged": 1}


def test_the_same_guards_apply_and_spare_the_connection(caller):
    assert caller.post(ask(), headers={"origin": "https://page.example"}).status == 403
    assert caller.post(ask(), headers={":authority": "page.example"}).status == 403
    assert caller.post(ask("x" * 600_000)).status == 413
    assert caller.post(b"{").status == 400
    assert caller.post({}, "/admin/cache/purge").status == 401
    assert caller.post(ask(), "/v1/chat/completions?a b").is_reset
    assert caller.post(ask(), "/v1/模型").is_reset
    assert caller.post(ask("x" * 200_000)).status == 200


def test_a_long_stream_arrives_whole(caller, upstream):
    events = [word("x" * 100_000)] * 12 + [STOP, DONE]
    upstream.script = lambda turn: turn.stream(*events)
    assert caller.post(ask(stream=True)).body == b"".join(events)


def test_calls_share_a_connection(caller, upstream):
    upstream.script = lambda turn: turn.reply(completion(turn.json["messages"][0]["content"]))
    replies = [caller.begin(ask(str(number))) for number in range(30)]
    texts = [json.loads(caller.finish(each).body)["choices"][0]["message"]["content"] for each in replies]
    assert texts == [str(number) for number in range(30)]


def test_a_cancelled_call_closes_its_upstream_alone(caller, upstream):
    (cancelled, first), (kept, second) = begin_stream(caller, upstream), begin_stream(caller, upstream)
    caller.cancel(cancelled)
    caller.until(lambda: first.was_hung_up_on(0.01))
    second.send(STOP, DONE)
    second.end()
    assert caller.finish(kept).body == word("a") + STOP + DONE


def test_a_caller_who_leaves_closes_the_upstream(caller, upstream):
    _, turn = begin_stream(caller, upstream)
    caller.close()
    assert turn.was_hung_up_on()


def test_a_stalled_reader_holds_the_upstream_back_and_is_cut_off(gateway, caller, upstream):
    reply, turn = begin_stream(caller, upstream)
    sent, event = 0, word("x" * 10_000)
    while select.select([], [turn.connection], [], 0.3)[1]:
        turn.send(event)
        sent += len(event)
        assert sent < 40_000_000
    gateway.advance(121)
    assert not caller.finish(reply).is_whole


def test_a_stalled_body_and_an_idle_connection_time_out(gateway, caller):
    reply = caller.begin(b"{", ends=False)
    assert caller.post(ask()).status == 200
    gateway.advance(121)
    assert caller.finish(reply).status == 408

    def is_closed_in_time():
        gateway.advance(121)
        return caller.is_closed

    assert caller.until(is_closed_in_time)


def test_a_reload_reaches_an_open_connection(gateway, caller, upstream):
    upstream.script = lambda turn: turn.reply(completion("word " * 10_000))
    plain = caller.post(ask(), headers={"accept-encoding": "gzip"})
    reload(gateway, http=gateway.settings["http"] | {"compress": "always"})
    packed = caller.post(ask(), headers={"accept-encoding": "gzip"})
    assert gzip.decompress(packed.body) == plain.body


def test_requests_and_connections_are_limited(gateway, caller, connect, upstream):
    begin_stream(caller, upstream)
    reload(gateway, limits={"body": "300KB", "connections": 1})
    assert caller.post(ask()).status == 503
    late = connect()
    assert late.until(lambda: late.is_closed)


def test_a_shutdown_lets_replies_finish_and_takes_no_more(gateway, caller, upstream):
    reply, turn = begin_stream(caller, upstream)
    draining = gateway.on_loop(lambda: asyncio.ensure_future(gateway.serving.server.drain(60)))
    gateway.settle()
    assert caller.post(ask()).is_reset
    assert not draining.done()
    turn.send(STOP, DONE)
    turn.end()
    assert (caller.finish(reply).body, reply.is_whole) == (word("a") + STOP + DONE, True)
    assert caller.until(draining.done)


@pytest.mark.parametrize("kind", [Http2Caller, Http3Caller])
def test_the_command_finishes_a_stream_after_a_signal(
    kind, ca_file, settings, serve, home, upstream, cleanup
):
    (home / "warmgate.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(settings, default=str))))
    served = serve()
    cleanup.callback((caller := kind(served.port, ca_file)).close)
    reply, turn = begin_stream(caller, upstream)
    served.process.send_signal(signal.SIGTERM)
    eventually(lambda: "Stopping" in served.log)
    turn.send(STOP, DONE)
    turn.end()
    assert caller.finish(reply).is_whole
    caller.until(lambda: caller.is_closed)
    assert (served.process.wait(PATIENCE), "Traceback" in served.log) == (0, False)


def test_headers_are_limited(caller):
    def padding(count):
        return {f"x-padding-{number}": "x" * 1000 for number in range(count)}

    assert caller.post(ask(), headers=padding(3)).status == 200
    refused = caller.post(ask(), headers=padding(70))
    assert caller.is_closed or refused.status == 431


def test_http_1_stays_on_the_port_and_offers_http_3(ca_file, start, cleanup):
    gateway = start()
    context = ssl.create_default_context(cafile=ca_file)
    connection = http.client.HTTPSConnection("localhost", gateway.port, context=context)
    cleanup.callback(connection.close)
    for _ in range(2):
        connection.request("GET", "/healthz")
        with connection.getresponse() as reply:
            assert (reply.status, reply.headers.get_all("alt-svc")) == (
                200,
                [f'h3=":{gateway.port}"; ma=3600'],
            )
            reply.read()
        gateway.advance(1)


def test_the_official_sdk_streams_over_http_2(ca_file, start):
    url, context = f"https://localhost:{start().port}/v1", ssl.create_default_context(cafile=ca_file)
    with httpx.Client(http2=True, verify=context) as client:
        assert client.post(f"{url}/chat/completions", json=ask()).http_version == "HTTP/2"
    transport = openai.DefaultHttpxClient(http2=True, verify=context)
    with openai.OpenAI(base_url=url, api_key="none", http_client=transport) as sdk:
        stream = sdk.chat.completions.create(**ask(stream=True))
        assert stream.response.http_version == "HTTP/2"
        assert [each.choices[0].finish_reason for each in stream if each.choices][-1] == "stop"


def test_what_is_missing_is_named(start, monkeypatch):
    with pytest.raises(SetupError, match="needs `tls`"):
        start(http=BOTH)
    monkeypatch.setattr("warmgate.app.serving.find_spec", lambda name: None)
    with pytest.raises(SetupError, match=r"warmgate\[http3\]"):
        start(http={"http2": True})


def test_a_udp_port_in_use_is_named(ca_file, start):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        with pytest.raises(SetupError, match="UDP"):
            start(listen=f"127.0.0.1:{taken.getsockname()[1]}")
