"""The OpenAPI document, against a running gateway."""

import json

import jsonschema
import pytest
from msgspec import structs

from tests.support.calling import ADMIN, bearer
from tests.support.command import run
from tests.support.samples import ask
from warmgate.api.openapi.shapes import NewKey
from warmgate.api.service import service_app
from warmgate.core.config.access import KeyTerms

KEY = "a-key-that-is-long-enough"


@pytest.fixture
def routes(monkeypatch):
    found = []
    monkeypatch.setattr(
        "warmgate.app.edition.service_app", lambda given: found.extend(given) or service_app(given)
    )
    return found


@pytest.fixture
def gateway(routes, start):
    model = {
        "targets": [{"upstream": "main"}],
        "canary": {"targets": [{"upstream": "main", "model": "next"}], "share": 0.1},
    }
    return start(
        audit={"log": True},
        dashboard={"enabled": True},
        keys=[{"key": KEY, "tenant": "t"}],
        models={"m": model},
    )


@pytest.fixture
def document(gateway):
    return gateway.get("/admin/openapi.json", ADMIN).json


def operations(document):
    return {
        (method.upper(), path): each
        for path, item in document["paths"].items()
        for method, each in item.items()
    }


def closed(node):
    """The same schema, which also refuses a field that it does not list."""
    if isinstance(node, list):
        return [closed(each) for each in node]
    if not isinstance(node, dict):
        return node
    strictness = {"additionalProperties": False} if "properties" in node else {}
    return {key: closed(value) for key, value in node.items()} | strictness


def check(value, part):
    schema = closed(part["content"]["application/json"]["schema"])
    jsonschema.validate(value, schema, jsonschema.Draft202012Validator)


def test_it_lists_exactly_the_admin_routes(document, routes):
    served = {(method, each.path) for each in routes for method in each.methods - {"HEAD"}}
    admin = {(method, path) for method, path in served if path.startswith("/admin")}
    assert set(operations(document)) == admin | {("GET", "/admin/openapi.json")}


def test_real_requests_and_replies_fit_it(gateway, document):
    for _ in range(2):
        assert gateway.post(ask(), headers=bearer(KEY)).status == 200
    upload = (
        b'--b\r\nContent-Disposition: form-data; name="purpose"\r\n\r\nassistants\r\n'
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n'
        b"Tea is hot.\r\n--b--\r\n"
    )
    form = bearer(KEY) | {"content-type": "multipart/form-data; boundary=b"}
    file = gateway.post(upload, "/v1/files", form).json["id"]
    store = gateway.post({}, "/v1/vector_stores", bearer(KEY)).json["id"]
    key_id = gateway.post({"tenant": "t"}, "/admin/keys", ADMIN).json["id"]
    bodies = {
        "/admin/cache/warm": {"body": ask("More"), "tenant": "t"},
        "/admin/cache/feedback": {"request_id": "req_1", "wrong": False},
        "/admin/routing/explain": {"body": ask()},
        "/admin/routing/canary": {"model": "m", "action": "rollback"},
        "/admin/routing/weight": {"model": "m", "upstream": "main", "weight": 2},
        "/admin/keys": {"name": "ann", "tenant": "t", "rpm": 5, "expires": "30d", "models": ["m"]},
        "/admin/documents/search": {"tenant": "t", "store": store, "query": "tea"},
        "/admin/documents/delete": {"tenant": "t", "file": file},
    }
    for (method, path), operation in operations(document).items():
        body = bodies.get(path, {}) if "requestBody" in operation else None
        query = "&".join(
            f"{each['name']}=t"
            for each in operation["parameters"]
            if each["required"] and each["in"] == "query"
        )
        reply = gateway.post(body, f"{path.format(id=key_id)}?{query}", ADMIN, method)
        assert reply.status == 200, (path, reply.body)
        check(reply.json, operation["responses"]["200"])
        if body is not None:
            check(body, operation["requestBody"])


def test_it_is_behind_the_admin_key(gateway, document):
    for headers in ({}, bearer(KEY)):
        refused = gateway.get("/admin/openapi.json", headers)
        assert refused.status in (401, 403)
        check(refused.json, document["components"]["responses"]["Error"])


def test_the_command_prints_the_same(document):
    assert json.loads(run("schema", "openapi").stdout) == document


def test_a_new_key_has_the_fields_of_its_terms():
    assert {each.name for each in structs.fields(KeyTerms)} == set(NewKey.__struct_fields__)
