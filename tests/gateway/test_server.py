"""HTTP as callers speak it, well and badly."""

import asyncio
import gzip
import json
import socket
import ssl
import zlib

import pytest
import trustme
import uvloop

from tests.support.calling import HIT, MISS, request_bytes
from tests.support.samples import MESSAGES, ask, chat_stream, completion

BODY = json.dumps(ask()).encode()
HEAD = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n"
LENGTH = b"Content-Length: %d\r\n" % len(BODY)


@pytest.fixture(params=[uvloop.new_event_loop, asyncio.new_event_loop], ids=["uvloop", "asyncio"])
def gateway(request, start):
    return start({"loop_factory": request.param})


def echo(turn):
    turn.reply(completion(turn.json["messages"][0]["content"]))


def test_a_request_sent_a_byte_at_a_time(gateway, upstream):
    wire = gateway.wire()
    for byte in request_bytes(ask()):
        wire.send(bytes([byte]))
        gateway.on_loop(lambda: None)
    assert wire.reply()[0] == 200
    assert upstream.turns[0].body == BODY


def test_pipelined_requests_are_answered_in_order(gateway, upstream):
    upstream.script = echo
    texts = [str(number % 7) for number in range(200)]
    wire = gateway.wire().send(b"".join(request_bytes(ask(text)) for text in texts) + b"nonsense\r\n\r\n")
    assert [json.loads(wire.reply()[2]) for _ in texts] == [completion(text) for text in texts]
    assert wire.reply()[0] == 400
    assert upstream.calls == 7


def test_a_chunked_body_is_joined_and_its_trailers_are_ignored(gateway, upstream):
    chunks = b"".join(b"%x;ext=1\r\n%b\r\n" % (len(part), part) for part in (BODY[:9], BODY[9:]))
    wire = gateway.wire().send(
        HEAD + b"Transfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\nOrigin: x\r\n\r\n"
    )
    assert wire.reply()[0] == 200
    assert upstream.turns[0].body == BODY
    assert wire.send(request_bytes(ask())).reply()[1]["cache-status"] == HIT


@pytest.mark.parametrize(
    ("coding", "body"),
    [
        ("gzip", gzip.compress(BODY, mtime=0)),
        ("GZIP", gzip.compress(BODY[:9], mtime=0) + gzip.compress(BODY[9:], mtime=0)),
        ("deflate", zlib.compress(BODY)),
        ("identity", BODY),
    ],
)
def test_compressed_bodies(gateway, upstream, coding, body):
    assert gateway.post(body, headers={"content-encoding": coding}).cache == MISS
    assert upstream.turns[0].body == BODY
    assert "content-encoding" not in upstream.turns[0].headers


@pytest.mark.parametrize(
    ("coding", "body", "status"),
    [
        ("gzip", BODY, 400),
        ("gzip", gzip.compress(BODY)[:-4], 400),
        ("br", BODY, 415),
        ("gzip", gzip.compress(b" " * (32 * 1024 * 1024 + 1)), 413),
    ],
    ids=["not gzip", "cut", "unknown", "too large unpacked"],
)
def test_bad_compressed_bodies(gateway, coding, body, status):
    assert gateway.post(body, headers={"content-encoding": coding}).status == status


def test_expect_100_continue(gateway):
    wire = gateway.wire().send(HEAD + LENGTH + b"Expect: 100-continue\r\n\r\n")
    assert wire.reply()[0] == 100
    assert wire.send(BODY).reply()[0] == 200


def test_a_caller_without_a_key_is_refused_before_its_body(start):
    gateway = start(keys=[{"key": "k"}])
    assert gateway.wire().send(HEAD + LENGTH + b"Expect: 100-continue\r\n\r\n").reply()[0] == 401
    assert gateway.wire().send(HEAD + b"Content-Length: 9000000\r\n\r\n").reply()[0] == 401


def test_an_offer_to_upgrade_is_ignored(gateway, upstream):
    offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    wire = gateway.wire().send(request_bytes(ask(), extra=offer) * 2)
    assert [wire.reply()[1]["cache-status"] for _ in range(2)] == [MISS, HIT]
    assert upstream.turns[0].body == BODY


def test_connection_close_and_http_1_0(gateway, upstream):
    wire = gateway.wire().send(request_bytes(ask(), extra="Connection: close\r\n"))
    assert wire.reply()[1]["connection"] == "close"
    assert wire.is_closed()
    upstream.script = lambda turn: turn.stream(*chat_stream("a"))
    old = gateway.wire().send(request_bytes(ask("Old", stream=True)).replace(b"HTTP/1.1", b"HTTP/1.0"))
    assert old.reply()[0] == 200
    assert old.reader.read() == b"".join(chat_stream("a"))


def test_a_caller_who_stops_sending_still_gets_a_hit(gateway):
    gateway.post(ask())
    wire = gateway.wire()
    gateway.on_loop(lambda: wire.send(request_bytes(ask())).socket.shutdown(socket.SHUT_WR))
    assert wire.reply()[1]["cache-status"] == HIT


def test_head_has_no_body(gateway):
    wire = gateway.wire().send(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
    assert wire.reader.read().endswith(b"\r\n\r\n")


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"\x16\x03\x01\x02\x00\x01", 400),
        (HEAD + LENGTH + b"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (HEAD + LENGTH + b"Content-Length: 1\r\n\r\n", 400),
        (HEAD + b"Content-Length: +5\r\n\r\n", 400),
        (HEAD + b"Content-Length : 5\r\n\r\n", 400),
        (HEAD + b"Transfer-Encoding: gzip, chunked\r\n\r\n", 400),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (HEAD + b"X: a\r\n folded\r\n\r\n", 400),
        (HEAD + b"X: a\nY: b\r\n\r\n", 400),
        (HEAD + b"Host: localhost\r\n\r\n", 400),
        (b"POST /v1/chat/completions HTTP/1.1\r\n\r\n", 400),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400),
        (b"CONNECT localhost:1 HTTP/1.1\r\nHost: localhost\r\n\r\n", 400),
        (HEAD + b"Expect: magic\r\n\r\n", 417),
        (HEAD + b"X: " + b"a" * 66_000 + b"\r\n\r\n", 431),
        (HEAD + b"X: " + b"a" * 2_000_000, 431),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\n1;" + b"a" * 2_000_000, 431),
        (HEAD + b"Content-Length: 33554433\r\n\r\n", 413),
    ],
    ids=lambda value: repr(value[-40:]) if isinstance(value, bytes) else None,
)
def test_bad_http_is_refused_and_the_server_goes_on(gateway, upstream, data, status):
    wire = gateway.wire().send(data)
    got, _, body = wire.reply()
    assert got == status
    assert json.loads(body)["error"]["message"]
    assert wire.is_closed()
    assert upstream.calls == 0
    assert gateway.post(ask(), headers={"x-padding": "a" * 60_000}).status == 200


def test_the_body_limit_just_under_and_just_over(start):
    gateway = start(limits={"body": "1MB"})
    assert gateway.post(BODY.ljust(1024 * 1024)).status == 200
    over = gateway.post(BODY.ljust(1024 * 1024 + 1), MESSAGES)
    assert (over.status, over.json["type"], over.json["error"]["type"]) == (413, "error", "request_too_large")
    chunks = b"80000\r\n%b\r\n" % (b" " * 0x80000) * 3
    assert gateway.wire().send(HEAD + b"Transfer-Encoding: chunked\r\n\r\n" + chunks).reply()[0] == 413


def test_large_bodies_share_one_budget_which_is_given_back(start, upstream):
    gateway, large = start(limits={"body": "1MB", "body_memory": "1500KB"}), BODY.ljust(1_000_000)
    upstream.hold()
    first, _ = gateway.begin(large), upstream.next_turn()
    assert gateway.post(large).status == 503
    assert gateway.post(gzip.compress(large), headers={"content-encoding": "gzip"}).status == 503
    first.close()
    gateway.settle()
    gateway.wire().send(HEAD + b"Content-Length: 1000000\r\n\r\n" + large[:900_000]).close()
    gateway.settle()
    upstream.script = echo
    assert [gateway.post(large).status for _ in range(3)] == [200] * 3


def test_a_caller_who_pipelines_and_leaves_is_noticed(gateway, upstream):
    upstream.hold()
    wire = gateway.wire().send(request_bytes(ask("a")) + request_bytes(ask("b")))
    turn = upstream.next_turn()
    wire.close()
    assert turn.was_hung_up_on()
    assert upstream.calls == 1


def test_a_websocket_attempt_is_told_to_use_http(gateway):
    headers = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-key": "abc"}
    assert gateway.get("/v1/responses", headers).status == 426


def nested(depth):
    return b'{"model":"m","x":%b%b}' % (b"[" * (depth - 1), b"]" * (depth - 1))


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "not valid JSON"),
        (b'{"model":"m",}', "not valid JSON"),
        (b'{"model":"m"} {}', "not valid JSON"),
        (b"[]", "JSON object"),
        ('{"model":"m","x":"你好"}'.encode("gbk"), "not UTF-8"),
        (b'{"model":"m","model":"other"}', "twice"),
        (b'{"model":"m","\\u006dodel":"other"}', "twice"),
        (b'{"model":"m","x":"%b","model":"other"}' % (b"a" * 100_000), "twice"),
        (b'{"model":"m","Model":"other"}', "spelled"),
        (b'{"model":"m","x":"cut \\ud83d"}', "half of a character"),
        (b'{"model":"m","tools":[%b{}]}' % (b"{}," * 100_000), "100,000 objects"),
        (b"{}", "`model`"),
        (b'{"model":7}', "`model`"),
        (b'{"model":"%b"}' % (b"m" * 257), "`model`"),
        (nested(257), "nested"),
        (nested(1_000_000), "nested"),
        (json.dumps(dict.fromkeys(map(str, range(100_000)))).encode(), "fields"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_bad_json_is_refused_in_the_shape_of_the_api(start, upstream, body, named):
    gateway = start()
    chat, messages = gateway.post(body), gateway.post(body, MESSAGES)
    assert (chat.status, chat.json["error"]["type"]) == (400, "invalid_request_error")
    assert (messages.status, messages.json["type"]) == (400, "error")
    assert named in chat.message
    assert upstream.calls == 0


def test_nesting_at_the_limit_and_brackets_in_text_pass(gateway):
    assert gateway.post(nested(256)).status == 200
    assert gateway.post(ask('\\"' + "[{" * 5000)).status == 200


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [("GET", "/v1/chat/completions", 405), ("POST", "/v1/models", 405), ("POST", "/chat/completions", 404)],
)
def test_wrong_routes(gateway, method, path, status):
    reply = gateway.post(None, path, method=method)
    assert (reply.status, reply.json["error"]["type"]) == (status, "invalid_request_error")


def test_headers_that_drip_meet_their_deadline(gateway):
    wire = gateway.wire()
    assert wire.send(request_bytes(ask())).reply()[0] == 200
    for part in (b"POST / HTTP/1.1\r\n", b"A: 1\r\n", b"B: 2\r\n"):
        wire.send(part)
        gateway.advance(4)
    assert wire.reply()[0] == 408


def test_idle_connections_and_stalled_bodies_meet_their_deadline(gateway):
    idle, stalled = gateway.wire(), gateway.wire().send(HEAD + LENGTH + b"\r\n{")
    assert idle.send(request_bytes(ask())).reply()[0] == 200
    gateway.advance(119)
    assert idle.send(request_bytes(ask())).reply()[0] == 200
    gateway.advance(2)
    assert stalled.reply()[0] == 408
    gateway.advance(119)
    assert idle.is_closed()


def test_a_slow_upstream_is_not_an_idle_caller(gateway, upstream):
    upstream.hold()
    reply, turn = gateway.begin(ask()), upstream.next_turn()
    gateway.advance(500)
    turn.reply(completion())
    assert reply.status == 200


def test_connections_past_the_limit_get_a_503(start):
    gateway = start(limits={"connections": 2})
    kept = [gateway.wire(), gateway.wire()]
    assert gateway.wire().reply()[0] == 503
    assert kept[1].send(request_bytes(ask())).reply()[0] == 200


@pytest.fixture(params=[uvloop.new_event_loop, asyncio.new_event_loop], ids=["uvloop", "asyncio"])
def secure(request, start, tmp_path):
    """A gateway with TLS, a client's context that trusts it, and a way to connect."""
    authority = trustme.CA()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
    gateway = start({"loop_factory": request.param}, tls={"cert_file": tmp_path / "tls.pem"})
    context = ssl.create_default_context()
    authority.configure_trust(context)

    def connect(session=None):
        plain = socket.create_connection(("127.0.0.1", gateway.port), 20)
        return context.wrap_socket(plain, server_hostname="localhost", session=session)

    return gateway, context, connect


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_sessions_resume(secure, version):
    _, context, connect = secure
    context.maximum_version = version
    session, resumed = None, []
    for _ in range(2):
        with connect(session) as connection:
            connection.sendall(request_bytes(ask()))
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
            session = connection.session
            resumed.append(connection.session_reused)
    assert resumed == [False, True]


@pytest.mark.parametrize("extra", ["", "Connection: close\r\n"])
def test_a_slow_tls_reader_gets_all_of_a_large_reply(secure, upstream, extra):
    gateway, _, connect = secure
    body = json.dumps(completion("x" * 15_000_000)).encode()
    upstream.script = lambda turn: turn.reply(body)
    with connect() as connection, connection.makefile("rb") as reader:
        connection.sendall(request_bytes(ask(), extra=extra))
        while reader.readline() != b"\r\n":
            pass
        received = b""
        while len(received) < len(body) and (part := reader.read(min(3_000_000, len(body) - len(received)))):
            received += part
            gateway.advance(50)
    assert received == body


def test_an_idle_tls_client_does_not_hold_up_a_shutdown(secure):
    gateway, _, connect = secure
    with connect() as connection:
        connection.sendall(request_bytes(ask()))
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert gateway.on_loop(lambda: gateway.serving.server.drain(600)) is None
