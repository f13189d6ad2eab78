import re

import pytest

from tests.support.calling import ADMIN, bearer
from tests.support.samples import ask

KEYS = [{"key": "key-of-a", "tenant": "a"}]
ADMIN_ROUTES = [
    *(("GET", f"/admin/live/{name}") for name in ("traffic", "requests", "models")),
    ("GET", "/admin/documents"),
    ("GET", "/admin/documents/list?tenant=a"),
    ("POST", "/admin/documents/search"),
    ("POST", "/admin/documents/delete"),
]


def test_the_page_loads_without_a_key_and_its_data_does_not(start):
    gateway = start(keys=KEYS)
    assert gateway.get("/ui").headers["location"] == "ui/"
    page = gateway.get("/ui/")
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    policy = page.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    for name in re.findall(r'(?:src|href)="([^"]+)"', page.body.decode()):
        assert gateway.get(f"/ui/{name}").status == 200
    for method, path in ADMIN_ROUTES:
        for headers in ({}, bearer("key-of-a"), bearer("admin-secre")):
            assert gateway.post(None, path, headers, method).status == 401


def test_nothing_else_is_open_under_the_pages_path(start):
    gateway = start(keys=KEYS)
    for path in ("../pages.py", "%2e%2e/pages.py", "../admin/live/traffic", "/main.js", "views", "%00"):
        assert gateway.get(f"/ui/{path}").status == 404
    assert gateway.get("/uix").status == 401
    assert gateway.post({}, "/ui/").status == 405


def test_an_unchanged_file_is_not_sent_again(gateway):
    again = gateway.get("/ui/main.js", {"if-none-match": gateway.get("/ui/main.js").headers["etag"]})
    assert (again.status, again.body) == (304, b"")


def test_real_calls_are_counted_and_listed_without_their_prompts(gateway):
    replies = [gateway.post(ask("my secret")) for _ in range(4)]
    gateway.post(ask(temperature=1))
    gateway.post(ask(model="unknown"))
    total = gateway.get("/admin/live/traffic?window=1h", ADMIN).json["total"]
    assert total["outcomes"] == {"hit": 3, "collapsed": 0, "miss": 1, "bypass": 1, "failed": 1}
    assert (total["tiers"], total["bypasses"]) == ({"exact": 3}, {"sampled": 1})
    assert b"my secret" not in gateway.get("/admin/live/requests", ADMIN).body
    first = gateway.get("/admin/live/requests?kind=upstream", ADMIN).json["requests"][-1]
    assert first["request_id"] == replies[0].headers["x-warmgate-request-id"]
    assert [each["upstream"] for each in first["stages"] if each["name"] == "attempt"] == ["main"]


@pytest.mark.parametrize("query", ["traffic?window=week", "requests?kind=some", "traffic?windw=1h"])
def test_a_bad_query_is_refused(gateway, query):
    reply = gateway.get(f"/admin/live/{query}", ADMIN)
    assert reply.status == 400
    assert query.partition("?")[2].partition("=")[0] in reply.message


def test_a_reload_turns_it_off_and_on_and_keeps_what_was_seen(gateway):
    gateway.post(ask("one"))
    gateway.post(ask("two"))
    gateway.reload(dashboard={"enabled": False})
    gateway.post(ask("unseen"))
    assert [gateway.get(path, ADMIN).status for path in ("/ui/", "/admin/live/traffic")] == [404, 404]
    gateway.reload(dashboard={"recent_requests": 1})
    assert gateway.get("/admin/live/traffic", ADMIN).json["total"]["calls"] == 2
    assert len(gateway.get("/admin/live/requests", ADMIN).json["requests"]) == 1


def test_looking_at_documents_does_not_set_them_up(gateway, settings):
    assert gateway.get("/admin/documents", ADMIN).json == {"tenants": []}
    assert gateway.get("/admin/documents/list?tenant=nobody", ADMIN).status == 404
    assert not (settings["data_dir"] / "documents").exists()
