"""The way to an upstream: what is sent, over which connection, and what happens when it fails."""

import gzip
import json
import socket
import ssl
import zlib

import pytest
import trustme

from tests.support import samples
from tests.support.calling import HIT, MISS, bearer
from tests.support.forward_proxy import ForwardProxy
from tests.support.samples import MESSAGES, ROLE, ask, chat_stream, completion, event, word

STREAMED = ask(stream=True)


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


@pytest.fixture
def secure_upstream(new_upstream, authority):
    def start(*names):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*names or ["localhost"]).configure_cert(context)
        return new_upstream(tls=context)

    return start


@pytest.fixture
def new_proxy(cleanup):
    def start(upstream):
        cleanup.callback((proxy := ForwardProxy(upstream.port)).close)
        return proxy

    return start


@pytest.fixture(params=["direct", "proxied"])
def pair(request, start, upstream, secure_upstream, new_proxy, tmp_path):
    """A gateway and its upstream, once over each transport."""
    if request.param == "direct":
        yield start(), upstream
        return
    secure = secure_upstream()
    upstreams = {"main": {"url": secure.url, "ca_file": tmp_path / "ca.pem"}}
    gateway = start({"environ": {"HTTPS_PROXY": new_proxy(secure).url}}, upstreams=upstreams)
    yield gateway, secure
    secure.close()  # aiohttp closes a TLS connection only once the other side has
    gateway.settle()


def test_the_body_and_anthropic_headers_pass_and_credentials_do_not(start, upstream):
    gateway = start(keys=[{"key": "caller-secret"}], forward_headers=["X-Title"])
    body = b'{ "model": "m",\n "invented": 1.50, "messages": [] }'
    headers = {"anthropic-beta": "invented-2030", "anthropic-version": "2030-01-01", "x-title": "App"}
    private = {
        "x-api-key": "caller-secret",
        "cookie": "id=caller-secret",
        "openai-organization": "caller-secret",
    }
    gateway.post(body, MESSAGES + "?beta=true", headers | private | bearer("caller-secret"))
    turn = upstream.turns[0]
    assert (turn.target, turn.body) == ("/v1/messages?beta=true", body)
    assert headers.items() <= turn.headers.items()
    assert turn.headers["x-api-key"] == "upstream-secret"
    assert "caller-secret" not in str(turn.headers)


def test_a_target_renames_the_model_and_leaves_the_rest(start, upstream):
    gateway = start(models={"m": {"targets": [{"upstream": "main", "model": "真实"}]}})
    gateway.post(b'{"z":1.50,"model":"m","a":{"model": "m", "b":"\\u00e9"}}')
    assert upstream.turns[0].body == '{"z":1.50,"model":"真实","a":{"model": "m", "b":"\\u00e9"}}'.encode()
    assert upstream.turns[0].headers["authorization"] == "Bearer upstream-secret"


def test_an_upstreams_own_query_and_headers_are_added(start, upstream):
    gateway = start(
        upstreams={"main": {"url": f"{upstream.url}/?api-version=1", "headers": {"API-Key": "k"}}}
    )
    gateway.post(ask())
    assert upstream.turns[0].target == "/v1/chat/completions?api-version=1"
    assert upstream.turns[0].headers["api-key"] == "k"


def test_errors_and_rate_limit_headers_come_back_unchanged(pair):
    gateway, upstream = pair
    limits = {
        "retry-after": "7",
        "x-ratelimit-remaining-tokens": "0",
        "anthropic-ratelimit-tokens-limit": "9",
    }
    upstream.script = lambda turn: turn.reply(b"Slow  down", 429, limits | {"set-cookie": "a=b"})
    reply = gateway.post(STREAMED)
    assert (reply.status, reply.body, reply.headers["set-cookie"]) == (429, b"Slow  down", None)
    assert {name: reply.headers[name] for name in limits} == limits
    gateway.post(STREAMED)
    assert "cookie" not in upstream.turns[1].headers


def test_a_hit_does_not_repeat_old_rate_limits(gateway, upstream):
    upstream.script = lambda turn: turn.reply(completion(), headers={"x-ratelimit-remaining-tokens": "5"})
    assert [gateway.post(ask()).headers["x-ratelimit-remaining-tokens"] for _ in range(2)] == ["5", None]


def test_connections_are_reused(pair):
    gateway, upstream = pair
    for number in range(6):
        assert gateway.post(ask(str(number) * 500_000, stream=number % 2 == 0)).status == 200
    assert len(upstream.connections) == 1


def test_a_pooled_connection_that_was_closed_is_retried_once(pair):
    gateway, upstream = pair
    gateway.post(ask("first"))
    scripts = iter([lambda turn: turn.close(), samples.answer])
    upstream.script = lambda turn: next(scripts)(turn)
    assert gateway.post(ask("second")).status == 200
    upstream.script = lambda turn: turn.close()
    assert gateway.post(ask("third")).status == 502
    assert upstream.calls == 5


def test_a_second_reply_to_one_request_never_reaches_the_next_caller(gateway, upstream):
    def twice(turn):
        body = json.dumps(completion(turn.json["messages"][0]["content"])).encode()
        turn.raw(
            b"HTTP/1.1 100 Continue\r\n\r\n" + (turn.head(200, {"content-length": len(body)}) + body) * 2
        )

    upstream.script = twice
    assert [gateway.post(ask(text)).json for text in "ab"] == [completion("a"), completion("b")]


def test_compressed_replies_are_unpacked_and_stored(pair):
    gateway, upstream = pair
    body = json.dumps(completion("long " * 400_000)).encode()
    upstream.script = lambda turn: turn.reply(gzip.compress(body), headers={"content-encoding": "gzip"})
    replies = [gateway.post(ask()) for _ in range(2)]
    assert [(each.cache, each.body, each.headers["content-encoding"]) for each in replies] == [
        (MISS, body, None),
        (HIT, body, None),
    ]


def test_a_compressed_stream_is_relayed_as_it_comes(pair):
    gateway, upstream = pair
    upstream.hold()
    reply, turn = gateway.begin(STREAMED), upstream.next_turn()
    packer = zlib.compressobj(wbits=31)
    turn.start(headers={"content-encoding": "gzip"})
    for each in chat_stream("a", "b")[1:]:
        turn.send(packer.compress(each) + packer.flush(zlib.Z_SYNC_FLUSH))
        reply.read(each)
    turn.send(packer.flush())
    turn.end()
    assert reply.body == b""
    assert gateway.post(STREAMED).cache == HIT


@pytest.mark.parametrize(
    "data",
    [
        b"SSH-2.0-OpenSSH\r\n",
        b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: 2\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\ncontent-encoding: br\r\ncontent-length: 2\r\n\r\n{}",
        b"HTTP/1.1 307 Go\r\nlocation: /elsewhere\r\ncontent-length: 0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nx: " + b"a" * 1_000_000,
    ],
    ids=["not http", "short", "damaged gzip", "unknown coding", "redirect", "endless header"],
)
def test_a_broken_reply_is_a_502(pair, data):
    gateway, upstream = pair
    upstream.script = lambda turn: (turn.raw(data), turn.close())
    reply = gateway.post(ask())
    assert (reply.status, reply.cache, upstream.calls) == (502, MISS, 1)
    assert "`main`" in reply.message


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("other", [b"content-length: 1", b"Content-Length: 1", b"transfer-encoding: chunked"])
def test_a_reply_with_two_framings_is_a_502(pair, other, order):
    gateway, upstream = pair
    body = b"2\r\n{}\r\n0\r\n\r\n"
    fields = b"\r\n".join([b"content-length: %d" % len(body), other][::order])
    upstream.script = lambda turn: turn.raw(b"HTTP/1.1 200 OK\r\n%b\r\n\r\n%b" % (fields, body))
    assert gateway.post(ask()).status == 502


def test_an_unreachable_upstream_is_named(start, dead_url):
    reply = start(upstreams={"main": {"url": dead_url}}).post(ask())
    assert (reply.status, reply.message) == (
        502,
        "The upstream `main` could not be reached: Connection refused.",
    )


def test_the_connect_deadline(start):
    with socket.create_server(("127.0.0.1", 0)) as mute:  # it accepts, but never shakes hands
        gateway = start(upstreams={"main": {"url": f"https://127.0.0.1:{mute.getsockname()[1]}"}})
        reply = gateway.begin(ask())
        with mute.accept()[0]:
            gateway.advance(11)
            assert reply.status == 504
            assert "timeouts.connect" in reply.message


def test_the_first_byte_deadline(pair):
    gateway, upstream = pair
    upstream.hold()
    reply = gateway.begin(ask())
    upstream.next_turn()
    gateway.advance(601)
    assert reply.status == 504
    assert "timeouts.first_byte" in reply.message


def test_the_idle_deadline_restarts_with_every_event(pair):
    gateway, upstream = pair
    upstream.hold()
    reply, turn = gateway.begin(STREAMED), upstream.next_turn()
    turn.start()
    for _ in range(3):
        turn.send(word("a"))
        reply.read(word("a"))
        gateway.advance(299)
        reply.read(b": keep-alive\n\n")
    gateway.advance(2)
    assert b"timeouts.idle" in reply.body


def test_certificates_are_verified(start, secure_upstream, tmp_path):
    good, misnamed, trusted = (
        secure_upstream(),
        secure_upstream("other.example"),
        {"ca_file": tmp_path / "ca.pem"},
    )
    upstreams = {"good": {"url": good.url, **trusted}, "unknown": {"url": good.url}}
    upstreams["misnamed"] = {"url": misnamed.url, **trusted}
    gateway = start(
        upstreams=upstreams, models={name: {"targets": [{"upstream": name}]} for name in upstreams}
    )
    assert gateway.post(ask(model="good")).status == 200
    for name in ("unknown", "misnamed"):
        assert "certificate is not trusted" in gateway.post(ask(model=name)).message
    assert (good.calls, misnamed.calls) == (1, 0)


@pytest.mark.parametrize(
    ("no_proxy", "tunnels"), [("", 1), ("example.org", 1), ("a.example, .localhost", 0), ("*", 0)]
)
def test_no_proxy(start, secure_upstream, new_proxy, tmp_path, no_proxy, tunnels):
    proxy = new_proxy(secure := secure_upstream())
    upstreams = {"main": {"url": secure.url, "ca_file": tmp_path / "ca.pem"}}
    gateway = start({"environ": {"https_proxy": proxy.url, "NO_PROXY": no_proxy}}, upstreams=upstreams)
    assert gateway.post(ask()).status == 200
    assert proxy.asked == [f"localhost:{secure.port}"] * tunnels


@pytest.mark.parametrize(
    ("variable", "model", "host", "path", "sent"),
    [
        ("OPENAI_API_KEY", "gpt-5", "api.openai.com", "/v1/chat/completions", "gpt-5"),
        ("OPENAI_API_KEY", "openai/ft:mine", "api.openai.com", "/v1/chat/completions", "ft:mine"),
        ("ANTHROPIC_API_KEY", "claude-haiku-4-5", "api.anthropic.com", "/v1/messages", "claude-haiku-4-5"),
        ("DEEPSEEK_API_KEY", "deepseek-chat", "api.deepseek.com", "/chat/completions", "deepseek-chat"),
        ("KIMI_API_KEY", "kimi/kimi-k3", "api.moonshot.ai", "/v1/chat/completions", "kimi-k3"),
        ("PERPLEXITY_API_KEY", "sonar", "api.perplexity.ai", "/chat/completions", "sonar"),
        (
            "GROQ_API_KEY",
            "groq/openai/gpt-oss",
            "api.groq.com",
            "/openai/v1/chat/completions",
            "openai/gpt-oss",
        ),
        ("MISTRAL_API_KEY", "mistral-small", "api.mistral.ai", "/v1/chat/completions", "mistral-small"),
        ("OPENROUTER_API_KEY", "openrouter/a/b", "openrouter.ai", "/api/v1/chat/completions", "a/b"),
        (
            "GEMINI_API_KEY",
            "gemini-3",
            "generativelanguage.googleapis.com",
            "/v1beta/openai/chat/completions",
            "gemini-3",
        ),
    ],
)
def test_a_key_in_the_environment_is_enough(
    start, secure_upstream, new_proxy, tmp_path, monkeypatch, variable, model, host, path, sent
):
    proxy = new_proxy(provider := secure_upstream(host))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    gateway = start({"environ": {variable: "sk-1", "HTTPS_PROXY": proxy.url}}, upstreams={}, models={})
    assert gateway.post(ask(model=model), MESSAGES if path == MESSAGES else samples.CHAT).status == 200
    turn = provider.turns[0]
    assert (proxy.asked, turn.target, turn.json["model"]) == ([f"{host}:443"], path, sent)
    assert turn.headers.get("x-api-key", turn.headers.get("authorization")) in ("sk-1", "Bearer sk-1")


def test_a_gateway_pointed_at_itself_says_so(start):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    gateway = start(listen=port, upstreams={"main": {"url": f"http://localhost:{port}/v1"}})
    reply = gateway.post(ask())
    assert reply.status == 508
    assert "pointed at itself" in reply.message


def test_one_gateway_can_stand_behind_another(start, gateway, tmp_path):
    front = start(upstreams={"main": {"url": f"{gateway.url}/v1"}}, data_dir=tmp_path / "front")
    assert front.post(ask()).headers.get_all("cache-status") == [MISS]


def fail_with(*events):
    return lambda turn: turn.stream(*events)


@pytest.mark.parametrize(
    ("body", "script"),
    [
        (STREAMED, fail_with(ROLE, event({"error": {"message": "no"}}))),
        (STREAMED, fail_with(event({"error": {"message": "no"}}) + samples.DONE)),
        (STREAMED, fail_with(b"event: error\ndata: overloaded\n\n")),
        (STREAMED, fail_with(ROLE)),
        (STREAMED, lambda turn: turn.reply({}, 503)),
        (ask(), lambda turn: turn.reply({}, 429)),
        (ask(), lambda turn: turn.reply({"error": {"message": "no"}})),
        (ask(), lambda turn: turn.close()),
    ],
)
def test_a_failure_before_any_content_goes_to_the_next_target(start, upstream, new_upstream, body, script):
    second = new_upstream()
    upstream.script = script
    upstreams = {"main": {"url": upstream.url}, "second": {"url": second.url}}
    gateway = start(
        upstreams=upstreams, models={"m": {"targets": [{"upstream": name} for name in upstreams]}}
    )
    reply = gateway.post(body)
    assert (reply.status, reply.headers["x-warmgate-upstream"]) == (200, "second")
    assert (b"error" not in reply.body, reply.body.count(b'"role"')) == (True, 1)
    assert gateway.post(body).cache == HIT


@pytest.mark.parametrize("script", [fail_with(word("a")), lambda turn: turn.reply({}, 400)])
def test_no_retry_after_content_or_for_the_callers_own_error(start, upstream, script):
    upstream.script = script
    start(models={"m": {"targets": [{"upstream": "main"}] * 2}}).post(STREAMED)
    assert upstream.calls == 1


def test_a_fallbacks_answer_is_marked_and_not_stored(start, upstream, dead_url):
    upstreams = {"main": {"url": dead_url}, "spare": {"url": upstream.url}}
    models = {
        "m": {"targets": [{"upstream": "main"}], "fallbacks": ["b"]},
        "b": {"targets": [{"upstream": "spare"}]},
    }
    gateway = start(upstreams=upstreams, models=models)
    for _ in range(2):
        reply = gateway.post(ask())
        assert (reply.status, reply.cache, reply.headers["x-warmgate-fallback"]) == (200, MISS, "b")
    assert upstream.turns[0].json["model"] == "b"
