import stat

import pytest

from tests.support.calling import bearer
from tests.support.samples import MESSAGES, ask
from warmgate import SetupError


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example"},
        {"host": "localhost.rebound.example:4141"},
        {"origin": "https://page.example"},
        {"origin": "http://localhost:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"x-forwarded-for": "127.0.0.1"},
        {"forwarded": "for=127.0.0.1"},
        {"via": "1.1 nginx"},
    ],
)
def test_without_keys_pages_and_proxies_are_refused(gateway, upstream, headers):
    gateway.post(ask())
    gateway.post(ask())
    assert gateway.post(ask(), headers=headers).status == 403
    assert gateway.get("/v1/models", headers).status == 403


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:4141", "127.0.0.1:1", "[::1]:4141", "[::1]"])
def test_without_keys_local_programs_are_served(gateway, host):
    assert gateway.post(ask(), headers={"host": host, "origin": f"http://{host}"}).status == 200


def test_listening_widely_needs_keys_or_an_explicit_wish(start):
    with pytest.raises(SetupError, match="--allow-open"):
        start(listen="0.0.0.0:0")


def test_allow_open_serves_any_host_but_no_foreign_page(start):
    gateway = start(allow_open=True)
    assert gateway.post(ask(), headers={"host": "gateway.example", "x-forwarded-for": "x"}).status == 200
    assert gateway.post(ask(), headers={"origin": "https://page.example"}).status == 403


def test_with_keys_the_key_alone_decides(start):
    gateway = start(keys=[{"key": "k"}])
    proxied = {"host": "gateway.example", "x-forwarded-for": "x"}
    for headers in (bearer("k"), {"x-api-key": "k"}, {"authorization": "bearer  k"}):
        assert gateway.post(ask(), headers=headers | proxied).status == 200
    for headers in (
        {},
        bearer(""),
        bearer("K"),
        {"x-api-key": ""},
        bearer("admin-secret"),
        {"authorization": "k"},
    ):
        assert gateway.post(ask(), headers=headers).json["error"]["code"] == "invalid_api_key"
    assert gateway.post(ask(), MESSAGES).json["error"]["type"] == "authentication_error"
    paths = ("/v1/models", "/v1/responses/resp_1", "/healthz", "/readyz")
    assert [gateway.get(path).status for path in paths] == [401, 401, 200, 200]


@pytest.mark.parametrize("path", ["/admin/cache/purge", "/%61dmin/cache/purge", "/admin%2Fcache/purge"])
@pytest.mark.parametrize("keys", [[], [{"key": "k"}]])
def test_admin_routes_need_the_admin_key(start, path, keys):
    gateway = start(keys=keys)
    assert [gateway.post({}, path, headers).status for headers in ({}, bearer("k"))] == [401, 401]


def test_an_admin_key_is_generated_once_and_kept_private(start, settings):
    del settings["admin_key"]
    start().stop()
    file = settings["data_dir"] / "admin.key"
    key = file.read_text().strip()
    assert start().post({}, "/admin/cache/purge", bearer(key)).status == 200
    modes = {stat.S_IMODE(each.stat().st_mode) for each in settings["data_dir"].rglob("*") if each.is_file()}
    assert modes == {0o600}


def test_requests_a_minute_count_hits_too(start):
    gateway = start(keys=[{"key": "k", "rpm": 3}, {"key": "other", "rpm": 3}])
    replies = [gateway.post(ask(), headers=bearer("k")) for _ in range(4)]
    assert [reply.status for reply in replies] == [200, 200, 200, 429]
    assert replies[3].headers["retry-after"] == "20"
    assert gateway.post(ask(), headers=bearer("other")).status == 200
    gateway.advance(20)
    assert [gateway.post(ask(), headers=bearer("k")).status for _ in range(2)] == [200, 429]
