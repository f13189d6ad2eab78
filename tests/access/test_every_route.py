"""The routes come from the gateway's own tables, so a new one is tested without being named here."""

import re

import openai
import pytest

from tests.support import samples
from tests.support.calling import ADMIN, HIT, bearer, eventually
from tests.support.samples import CHAT, RESPONSES, ask
from warmgate.app import edition
from warmgate.dialects.endpoints import MODEL_ROUTES
from warmgate.pipeline import stored_objects

OPEN = {"/healthz", "/readyz", "/ui", "/ui/{name:path}"}
PRIVATE = "plans-of-the-owner"
PLACEHOLDER = re.compile(r"([^/]+)/\{[^}]*\}")


@pytest.fixture
def routes(monkeypatch):
    """Each method and path, once a gateway has been started."""
    found, service_app = {("POST", path.decode()) for path in MODEL_ROUTES}, edition.service_app
    for pattern, methods in stored_objects._ROUTES:
        path = re.sub(
            r"\(\?P<\w+>ID\)|ID", "{id}", pattern.pattern.replace(stored_objects._ID, b"ID").decode()
        )
        found.update((method.decode(), path) for method in methods)

    def noting(table):
        found.update((method, route.path) for route in table for method in route.methods)
        return service_app(table)

    monkeypatch.setattr(edition, "service_app", noting)
    return found


@pytest.fixture
def team(routes, start, upstream):
    def answer(turn):
        if turn.target == "/v1/conversations":
            turn.reply({"id": f"conv_{upstream.calls}", "object": "conversation"})
        else:
            samples.answer(turn)

    upstream.script = answer
    return start(keys=[{"key": "owner", "tenant": "a"}], audit={"log": True}, documents={"workers": 1})


def visit(gateway, method, path, headers, ids=None, body=None):
    def fill(match):
        return f"{match[1]}/{(ids or {}).get(match[1], 'm')}"

    return gateway.post(
        (ask() if body is None else body) if method == "POST" else None,
        PLACEHOLDER.sub(fill, path),
        headers,
        method,
    )


def is_for_admins(path):
    return not (path in OPEN or path.startswith("/v1/"))


def test_every_route_needs_the_right_kind_of_key(team, routes, upstream, create):
    stored, revoked = create(team), create(team)
    team.post(None, f"/admin/keys/{revoked['id']}/revoke", ADMIN)
    assert {("POST", "/admin/keys"), ("GET", "/v1/files"), ("GET", "/v1/responses/{id}")} <= routes
    for method, path in sorted(routes):
        if path in OPEN:
            assert visit(team, method, path, None).status != 401, path
            continue
        wrong_kind = (
            [bearer("owner"), bearer(stored["key"]), {"x-api-key": "owner"}]
            if is_for_admins(path)
            else [ADMIN]
        )
        for headers in (None, bearer("unknown"), bearer(revoked["key"]), *wrong_kind):
            assert visit(team, method, path, headers).status == 401, (method, path, headers)
        for disguised in (f"/%{ord(path[1]):02x}{path[2:]}", f"/ui/..{path}", f"/{path}"):
            for headers in (None, wrong_kind[0]):
                assert visit(team, method, disguised, headers).status in (401, 404, 405), (method, disguised)
    assert upstream.turns == []
    for method, path in sorted(routes):
        assert visit(team, method, path, ADMIN if is_for_admins(path) else bearer("owner")).status != 401, (
            path
        )


def test_no_route_gives_one_tenant_what_is_anothers(team, routes, upstream, create):
    pytest.importorskip("lxml")
    other, owner, question = bearer(create(team, tenant="b")["key"]), bearer("owner"), ask(PRIVATE)
    with openai.OpenAI(base_url=f"{team.url}/v1", api_key="owner") as sdk:
        file = sdk.files.create(file=(f"{PRIVATE}.txt", PRIVATE.encode()), purpose="assistants")
        store = sdk.vector_stores.create(name=PRIVATE)
        batch = sdk.vector_stores.file_batches.create(store.id, file_ids=[file.id])
        eventually(lambda: sdk.vector_stores.retrieve(store.id).file_counts.completed)
    response = team.post({"model": "m", "input": PRIVATE}, RESPONSES, owner).json
    ids = {
        "files": file.id,
        "vector_stores": store.id,
        "file_batches": batch.id,
        "responses": response["id"],
        "items": response["output"][0]["id"],
        "conversations": team.post({}, "/v1/conversations", owner).json["id"],
    }
    for path in MODEL_ROUTES:
        team.post(question, path.decode(), owner)
    bodies = {
        "files/ID": {"attributes": {}},
        "search": {"query": PRIVATE},
        "files": {"file_id": file.id},
        "file_batches": {"file_ids": [file.id]},
    }

    for method, path in sorted(each for each in routes if each[1].startswith("/v1/")):
        kinds, calls = set(PLACEHOLDER.findall(path)) - {"models"}, upstream.calls
        assert kinds <= set(ids), f"make the owner one of the things that {path} names"
        body = bodies.get(PLACEHOLDER.sub(r"\1/ID", path).rpartition("ID/")[2], {} if kinds else question)
        reply = visit(team, method, path, other, ids, body)
        if kinds:
            assert (reply.status, upstream.calls) == (404, calls), (method, path, reply.body)
        else:
            assert "hit" not in reply.headers.get("cache-status", ""), path
            assert [each for each in (PRIVATE, *ids.values()) if each.encode() in reply.body] == [], path

    for method, path in sorted(routes):
        if method == "GET" and path.startswith("/v1/"):
            assert visit(team, method, path, owner, ids).status == 200, path
    assert team.post(question, CHAT, owner).cache == HIT
