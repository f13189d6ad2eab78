import json

import pytest
import yaml

from tests import record_places
from tests.record_places import in_a_folder, only_alone
from tests.support.calling import ADMIN, HIT, MISS, bearer, request_bytes
from tests.support.command import run
from tests.support.samples import RESPONSES, ask
from warmgate.access import keyring
from warmgate.app.settings import Origin
from warmgate.core.errors import SetupError

place, start = record_places.place, record_places.start


def status_with(gateway, key, text="Hello"):
    return gateway.post(ask(text), headers=bearer(key["key"])).status


def act(gateway, action, key):
    return gateway.post(None, f"/admin/keys/{key['id']}/{action}", ADMIN)


def kept_alive(gateway, extra=""):
    """A connection whose head the gateway has remembered. Returns a function that asks again."""
    wire, request = gateway.wire(), request_bytes(ask(), extra=extra)
    assert [wire.send(request).reply()[0] for _ in range(3)] == [200] * 3
    return lambda: wire.send(request).reply()[0]


@in_a_folder
def test_a_key_is_shown_once_and_kept_as_a_hash(start, create, settings, caplog):
    gateway = start()
    key = create(gateway, name="测试", tenant="团队", rpm=5, models=["m"], expires="30d")
    assert (
        gateway.post(ask(), headers={"x-api-key": key["key"], "authorization": "Bearer none"}).status == 200
    )
    (listed,) = gateway.get("/admin/keys", ADMIN).json["keys"]
    assert listed | {"key": key["key"]} == key
    assert (listed["name"], listed["tenant"], listed["expires"]) == ("测试", "团队", "2027-02-14T08:00:00Z")
    gateway.stop()
    files = [path for path in settings["data_dir"].rglob("*") if path.is_file()]
    assert [path for path in files if key["key"].encode() in path.read_bytes()] == []
    assert key["key"] not in caplog.text
    assert (settings["data_dir"] / "keys.sqlite").stat().st_mode & 0o077 == 0
    again = start()
    assert (status_with(again, key), again.get("/admin/keys", ADMIN).json["keys"]) == (200, [listed])


def test_the_first_key_closes_the_gateway_at_once(gateway, create):
    ask_again = kept_alive(gateway)
    create(gateway)
    assert (ask_again(), gateway.post(ask()).status) == (401, 401)


@pytest.mark.parametrize("action", ["revoke", "rotate"])
@pytest.mark.parametrize("reloads", [False, True])
def test_an_old_secret_ends_at_once_on_a_kept_connection(gateway, create, action, reloads):
    key, other = create(gateway), create(gateway)
    ask_again = kept_alive(gateway, f"Authorization: Bearer {key['key']}\r\n")
    assert not reloads or gateway.reload().status == 200
    assert act(gateway, action, key).status == 200
    assert (ask_again(), status_with(gateway, key), status_with(gateway, other)) == (401, 401, 200)


def test_revoking_the_last_key_does_not_open_the_gateway(start, create):
    gateway = start()
    key = create(gateway)
    assert [act(gateway, "revoke", key).json["status"] for _ in range(2)] == ["revoked"] * 2
    assert act(gateway, "rotate", key).status == 409
    assert gateway.post(ask()).status == 401
    assert gateway.reload().status == 200
    assert gateway.post(ask()).status == 401
    gateway.stop()
    gateway = start(allow_open=True)
    assert gateway.post(ask()).status == 401
    assert "revoked" in gateway.post(ask(), headers=bearer(key["key"])).message


def test_rotating_keeps_the_cache_and_the_spending(priced, start, create):
    gateway = start()
    key = create(gateway, budget=0.1)
    assert status_with(gateway, key) == 200
    rotated = act(gateway, "rotate", key).json
    assert (rotated["id"], rotated["spent"]) == (key["id"], 0.1)
    assert gateway.post(ask(), headers=bearer(rotated["key"])).cache == HIT
    assert status_with(gateway, rotated, "new") == 429


def test_stored_keys_are_tenants_like_any_other(gateway, create):
    first, second, third = create(gateway, tenant="t"), create(gateway, tenant="t"), create(gateway)
    caches = [gateway.post(ask(), headers=bearer(key["key"])).cache for key in (first, second, third)]
    assert caches == [MISS, HIT, MISS]
    assert gateway.get(f"{RESPONSES}/resp_unseen", bearer(first["key"])).status == 404
    refused = gateway.post({"body": ask(), "tenant": "x"}, "/admin/routing/explain", ADMIN)
    assert refused.message == f"Name one of the tenants: {third['id']}, t."


def test_a_stored_key_limits_which_models_need_prices(priced, start, settings, create):
    gateway, odd = start(), {"odd": {"targets": [{"upstream": "main"}]}}
    key = create(gateway, budget=1)
    assert key["id"] in gateway.reload(models=settings["models"] | odd).message
    act(gateway, "revoke", key)
    assert gateway.reload().status == 200
    assert "no known price" in gateway.post({"budget": 1}, "/admin/keys", ADMIN).message
    assert create(gateway, budget=1, models=["m"])["spent"] == 0


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"rpn": 1}, "did you mean `rpm`"),
        ({"rpm": 0}, "above zero"),
        ({"key": "my-own"}, "unknown key"),
        ({"expires": "2020-01-01"}, "in the past"),
        ({"expires": "9999-12-31T23:59-12:00"}, "not a date"),
        ({"models": []}, "leave it out"),
        ({"models": ["x"]}, "unknown model"),
        ({"name": "x" * 300}, "printable characters"),
        ([], "JSON object"),
        (b"{", "JSON object"),
        (b"[" * 100_000, "JSON object"),
        (b" " * 200_000, "128 KB"),
    ],
    ids=range(12),
)
@only_alone
def test_bad_terms_make_no_key(gateway, body, complaint):
    assert complaint in gateway.post(body, "/admin/keys", ADMIN).message
    assert gateway.get("/admin/keys", ADMIN).json["keys"] == []


def test_only_stored_keys_can_be_changed(start):
    gateway = start(keys=[{"key": "a-secret"}])
    listing = gateway.get("/admin/keys", ADMIN)
    assert b"a-secret" not in listing.body
    assert act(gateway, "revoke", listing.json["keys"][0]).status == 409
    assert act(gateway, "rotate", {"id": "key-0"}).status == 404


def test_a_full_ring_forgets_the_longest_revoked(gateway, create, monkeypatch):
    monkeypatch.setattr(keyring, "MAX_KEYS", 2)
    first, second = create(gateway), create(gateway)
    assert gateway.post({}, "/admin/keys", ADMIN).status == 409
    act(gateway, "revoke", first)
    third = create(gateway)
    assert [key["id"] for key in gateway.get("/admin/keys", ADMIN).json["keys"]] == [
        second["id"],
        third["id"],
    ]
    assert status_with(gateway, first) == 401


@only_alone
def test_a_failing_disk_makes_no_key_but_still_revokes(gateway, create, settings):
    key, path = create(gateway), settings["data_dir"] / "keys.sqlite"
    path.unlink()
    path.mkdir()
    assert [gateway.post({}, "/admin/keys", ADMIN).status, act(gateway, "rotate", key).status] == [507, 507]
    assert status_with(gateway, key) == 200
    assert "revoke it again" in act(gateway, "revoke", key).message
    assert status_with(gateway, key) == 401


def test_a_stored_key_allows_listening_on_the_network(start, settings, create):
    exposed = Origin(settings | {"listen": "0.0.0.0:0"}, {})
    with pytest.raises(SetupError, match="warmgate keys create"):
        exposed.read()
    create(start())
    assert exposed.read().listen.host == "0.0.0.0"


def test_the_commands_work_with_and_without_a_running_gateway(priced, home, serve, settings):
    sections = {name: settings[name] for name in ("upstreams", "models", "prices")}
    (home / "warmgate.yaml").write_text(yaml.safe_dump(sections))
    made = run("keys", "create", "--name", "ci", "--budget", "0.1", "--models", "m，free")
    key = {"key": made.stdout.strip()}
    gateway = serve()
    assert "1 key" in gateway.banner
    assert status_with(gateway, key) == 200
    (listed,) = json.loads(run("keys", "list", "--json").stdout)["keys"]
    rotated = {"key": run("keys", "rotate", listed["id"]).stdout.strip()}
    assert (status_with(gateway, key), status_with(gateway, rotated, "new")) == (401, 429)
    gateway.stop()
    mistaken = run("keys", "revoke", rotated["key"])
    assert (mistaken.returncode != 0, rotated["key"] in mistaken.stderr) == (True, False)
    assert run("keys", "revoke", listed["id"]).returncode == 0
    assert "revoked  $0.1000 of $0.1 a month  models m,free" in run("keys", "list").stdout
