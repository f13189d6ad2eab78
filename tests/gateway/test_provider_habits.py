"""What providers and their SDKs do, where it is not what one would guess."""

import typing

import anthropic
import openai
import pytest
from openai.types.responses import ResponseError

from tests.support.calling import HIT, MISS, bearer
from tests.support.pools import failing, pool
from tests.support.samples import MESSAGES, RESPONSES, ask, message, response
from warmgate.core.errors import ApiError
from warmgate.dialects import endpoints
from warmgate.dialects.complaints import is_overflow

NOT_THE_CALLERS = {"server_error", "rate_limit_exceeded", "vector_store_timeout", "data_residency_mismatch"}
CALLERS_CODES = sorted(set(typing.get_args(ResponseError.model_fields["code"].annotation)) - NOT_THE_CALLERS)
VERSION = {"anthropic-version": "2026-10-21"}


@pytest.mark.parametrize(
    ("status", "headers", "error"),
    [
        (400, None, {"type": "invalid_request_error", "message": "Your credit balance is too low to go on."}),
        (400, None, {"code": 400, "details": [{"reason": "API_KEY_INVALID"}]}),
        (413, None, {"type": "tokens", "code": "rate_limit_exceeded"}),
        (400, None, {"type": "invalid_request_error", "code": "model_decommissioned"}),
        (498, None, {"code": "capacity_exceeded"}),
        (409, {"x-should-retry": "true"}, {"message": "Not now."}),
    ],
)
def test_trouble_with_the_account_reaches_a_fallback_and_opens_no_breaker(route, a, status, headers, error):
    gateway = route(pool("a", fallbacks=["spare"]), {"spare": pool("b")})
    a.script = failing(status, headers, error)
    replies = [gateway.post(ask()) for _ in range(20)]
    assert {(reply.status, reply.upstream) for reply in replies} == {(200, "b")}
    assert (gateway.targets("state"), a.calls) == (["ready"], 20)


def test_a_response_that_fails_on_the_callers_input_counts_against_no_target(route, settings, a, b):
    for name in "ab":
        settings["upstreams"][name]["apis"] = ["responses"]
    gateway = route(pool("ab"))
    for code in CALLERS_CODES:
        failed = response(status="failed", error={"code": code, "message": "No."})
        a.script = lambda turn, failed=failed: turn.reply(failed)
        assert gateway.post({"model": "m", "input": "Hi"}, RESPONSES).json["error"]["code"] == code
        assert gateway.post(ask()).status == 400
    assert (gateway.targets("errors"), b.calls) == ([0, 0], 0)


@pytest.mark.parametrize(
    "words", [b"prompt too long; exceeded max context", b"tokens to keep is greater than the context length"]
)
def test_local_servers_have_their_own_words_for_a_long_prompt(words):
    assert is_overflow(words)


def test_an_error_for_anthropics_sdk_has_the_type_of_its_status():
    assert b'"billing_error"' in endpoints.MESSAGES.error_body(ApiError(402, "upstream_error", "Pay."))


def test_the_wait_tool_is_run_by_the_caller(gateway):
    request = ask(max_tokens=5, tools=[{"type": "wait_20261101", "name": "wait"}])
    assert [gateway.post(request, MESSAGES).cache for _ in range(2)] == [MISS, HIT]


def test_an_operators_header_replaces_the_callers(start, upstream):
    own = {"Anthropic-Workspace-Id": "ours", "anthropic-version": "2023-06-01"}
    gateway = start(upstreams={"main": {"url": upstream.url, "apis": ["messages"], "headers": own}})
    upstream.script = lambda turn: turn.reply(message(), headers={"anthropic-organization-id": "org"})
    reply = gateway.post(
        ask(), MESSAGES, VERSION | {"anthropic-workspace-id": "theirs", "anthropic-beta": "x"}
    )
    sent = {name: value for name, value in upstream.turns[0].headers.items() if name.startswith("anthropic-")}
    assert sent == {
        "anthropic-workspace-id": "ours",
        "anthropic-version": "2023-06-01",
        "anthropic-beta": "x",
    }
    assert reply.headers["anthropic-organization-id"] is None


def test_perplexitys_agent_api_serves_a_chat_caller(start, upstream):
    gateway = start(upstreams={"main": {"provider": "perplexity-agent", "url": upstream.url}}, models={})
    answer = response("Sunny")
    answer["output"].insert(0, {"type": "search_results", "results": [{"url": "https://a.example"}]})
    upstream.script = lambda turn: turn.reply(answer)
    reply = gateway.post(ask(model="main/perplexity/sonar", preset="fast"))
    assert reply.json["choices"][0]["message"]["content"] == "Sunny"
    (turn,) = upstream.turns
    assert (turn.target, turn.json["model"], turn.json["preset"]) == (RESPONSES, "perplexity/sonar", "fast")


# Lists of models


@pytest.mark.parametrize("api", ["messages", "chat"])
def test_an_upstreams_whole_list_is_read(start, upstream, api):
    listed = [{"id": f"model-{number}"} for number in range(30)]

    def script(turn):
        page = listed if "limit=1000" in turn.target else listed[:20]
        turn.reply({"data": page} if api == "messages" else listed)

    upstream.script = script
    gateway = start(upstreams={"main": {"url": upstream.url, "apis": [api]}}, models={})
    assert len(gateway.get("/v1/models").json["data"]) == 30


def test_anthropics_sdk_turns_the_pages_of_models(start):
    gateway = start(models={name: {"targets": [{"upstream": "main"}]} for name in "abcde"})
    with anthropic.Anthropic(base_url=gateway.url, api_key="none") as client:

        def pages(**query):
            return [
                "".join(each.id for each in page.data) for page in client.models.list(**query).iter_pages()
            ]

        assert pages() == ["abcde"]
        assert pages(limit=2) == ["ab", "cd", "e"]
        assert pages(limit=3, before_id="e") == ["bcd", "a"]
        assert (pages(lifecycle=["retired"]), pages(lifecycle=["retired", "active"])) == ([""], ["abcde"])
        for query in ({"limit": 0}, {"limit": 1001}, {"after_id": "z"}):
            with pytest.raises(anthropic.BadRequestError, match=next(iter(query))):
                pages(**query)


# A provider's own files


@pytest.fixture
def providers(start, a, b, c):
    upstreams = {
        "other": {"url": c.url},
        "gpt": {"provider": "openai", "url": a.url, "api_key": "one"},
        "claude": {"provider": "anthropic", "url": b.url, "api_key": "two"},
    }
    return lambda **sections: start(upstreams=upstreams, models={}, **sections)


def test_the_only_tenant_reaches_a_providers_files_and_stores(providers, a, b, c):
    gateway, picture = providers(), bytes(range(256))
    a.script = lambda turn: turn.reply({"object": "list", "data": [], "has_more": False})
    b.script = lambda turn: turn.reply(picture, headers={"content-type": "image/png"})
    with anthropic.Anthropic(base_url=gateway.url, api_key="none") as claude:
        assert claude.files.download("file_011").read() == picture
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none") as gpt:
        assert gpt.vector_stores.search("vs_abc", query="leave").data == []
        gpt.files.delete("file-abc")
    assert [(turn.method, turn.target) for turn in (*a.turns, *b.turns, *c.turns)] == [
        ("POST", "/v1/vector_stores/vs_abc/search"),
        ("DELETE", "/v1/files/file-abc"),
        ("GET", "/v1/files/file_011/content"),
    ]
    assert (a.turns[0].json, b.turns[0].headers["x-api-key"]) == ({"query": "leave"}, "two")


def test_the_gateways_own_ids_and_odd_paths_stay_here(providers, a):
    gateway = providers()
    for path in (f"files/file-wg{'0' * 26}", "vector_stores/vs_abc/../../files", "files/a%2Fb"):
        assert gateway.get(f"/v1/{path}").status >= 400
    assert a.calls == 0


def test_one_of_several_tenants_reaches_no_providers_file(providers, a, b):
    gateway = providers(keys=[{"key": name, "tenant": name} for name in "xy"])
    for path in ("/v1/files/file-abc", "/v1/files/file_011/content", "/v1/vector_stores/vs_abc/files"):
        assert {gateway.get(path, bearer("x") | extra).status for extra in ({}, VERSION)} == {404}
    assert (a.calls, b.calls) == (0, 0)
