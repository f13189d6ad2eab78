"""A key that is made, rotated or revoked on one node, as the others see it."""

import asyncio
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.support.calling import ADMIN, bearer, eventually, request_bytes
from tests.support.command import run
from tests.support.samples import ask
from warmgate import SetupError
from warmgate.access import shared_keyring
from warmgate.app.settings import Origin
from warmgate.core.config.access import KeyTerms
from warmgate.core.errors import ApiError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.key_store import SqliteKeys


@pytest.fixture
def lasting(cluster, postgres):
    return cluster | {"postgres": postgres.url}


@pytest.fixture(params=["workers", "postgres"])
def two_nodes(request, new_node, cluster, tmp_path):
    def start_both(**changes):
        if request.param == "postgres":
            return [new_node(request.getfixturevalue("lasting") | changes) for _ in range(2)]
        return [new_node(cluster | changes, worker=at, data_dir=tmp_path / "host") for at in range(2)]

    return start_both


def create(node):
    reply = node.post({}, "/admin/keys", ADMIN)
    assert reply.status == 200, reply.body
    return reply.json


def act(node, action, key):
    return node.post(None, f"/admin/keys/{key['id']}/{action}", ADMIN)


def status(node, key):
    return node.post(ask(), headers=bearer(key["key"])).status


def test_each_change_holds_on_the_next_request_to_another_node(two_nodes):
    a, b = two_nodes()
    assert b.post(ask()).status == 200
    for _ in range(3):
        key = create(a)
        assert (status(b, key), b.post(ask()).status) == (200, 401)
        rotated = act(b, "rotate", key).json
        assert (status(a, key), status(a, rotated)) == (401, 200)
        wire, request = b.wire(), request_bytes(ask(), extra=f"Authorization: Bearer {rotated['key']}\r\n")
        assert [wire.send(request).reply()[0] for _ in range(3)] == [200] * 3
        act(a, "revoke", key)
        assert wire.send(request).reply()[0] == 401


def test_changes_arrive_without_valkey(two_nodes, new_cable, valkey):
    cable = new_cable(valkey)
    a, b = two_nodes(valkey=cable.url)
    cable.cut()
    key = create(a)
    assert status(b, key) == 200
    assert act(a, "revoke", key).status == 200
    assert status(b, key) == 401


def test_a_rotation_that_races_a_revocation_never_wins(two_nodes):
    a, b = two_nodes()
    with ThreadPoolExecutor(2) as threads:
        for _ in range(5):
            key = create(a)
            rotation, revocation = threads.map(act, (a, b), ("rotate", "revoke"), (key, key))
            assert (rotation.status in (200, 409), revocation.status) == (True, 200)
            secrets = [key, rotation.json] if rotation.status == 200 else [key]
            assert {status(node, each) for node in (a, b) for each in secrets} == {401}


@pytest.mark.parametrize("place", ["sqlite", "postgres"])
def test_whatever_the_interleaving_no_change_is_lost_and_no_key_comes_back(place, request, tmp_path):
    section = request.getfixturevalue("lasting") if place == "postgres" else None
    chance, made, revoked = random.Random(7), [], set()

    async def work(ring):
        for _ in range(15):
            key_id, action = chance.choice(made), chance.choice(["create", "rotate", "rotate", "revoke"])
            was_revoked = key_id in revoked
            if action == "create":
                made.append((await ring.create(KeyTerms()))[0].id)
            elif action == "revoke":
                revoked.add((await ring.revoke(key_id)).id)
            else:
                (result,) = await asyncio.gather(ring.rotate(key_id), return_exceptions=True)
                assert result.status == 409 if isinstance(result, ApiError) else not was_revoked

    async def race(store):
        rings = [shared_keyring.SharedKeyring(store, lambda: 1.0) for _ in range(3)]
        made.extend([(await ring.create(KeyTerms()))[0].id for ring in rings])
        await asyncio.gather(*map(work, rings))
        for ring in rings:
            await ring.refresh()
        return [{key.id: key.revoked is not None for key in ring.by_id.values()} for ring in rings]

    async def race_in_postgres():
        from warmgate.stores.postgres.database import Database
        from warmgate.stores.postgres.keys import PostgresKeys

        database = Database(section["postgres"], section["name"])
        await database.open()
        try:
            await (store := PostgresKeys(database)).prepare()
            return await race(store)
        finally:
            await database.close()

    views = asyncio.run(race_in_postgres() if section else race(SqliteKeys(DataFolder(tmp_path))))
    assert views == [{key_id: key_id in revoked for key_id in made}] * 3


def test_without_postgres_known_keys_work_and_changes_are_refused(new_node, lasting, new_cable, postgres):
    cable = new_cable(postgres)
    node = new_node(lasting | {"postgres": cable.url}, keys=[{"key": "old"}, {"key": "kept"}])
    key = create(node)
    cable.cut()
    changes = [node.post({}, "/admin/keys", ADMIN), act(node, "rotate", key), act(node, "revoke", key)]
    assert {(each.status, each.json["error"]["code"]) for each in changes} == {(503, "keys_unavailable")}
    assert len(node.get("/admin/keys", ADMIN).json["keys"]) == 3
    assert node.reload(keys=[{"key": "kept"}]).status == 200
    assert (status(node, key), status(node, {"key": "old"})) == (200, 401)
    cable.mend()
    eventually(lambda: act(node, "revoke", key).status == 200)
    assert status(node, key) == 401


def test_a_node_that_has_lost_postgres_still_hears_of_an_ended_secret(
    new_node, lasting, new_cable, postgres, monkeypatch
):
    cable = new_cable(postgres)
    a, b = new_node(lasting), new_node(lasting | {"postgres": cable.url})
    first, second = create(a), create(a)
    monkeypatch.setattr(shared_keyring, "PATIENCE_SECONDS", 0.1)
    cable.cut()
    act(a, "revoke", first)
    rotated = act(a, "rotate", second).json
    eventually(lambda: (status(b, first), status(b, second)) == (401, 401))
    cable.mend()
    eventually(lambda: status(b, rotated) == 200)
    assert (status(b, first), status(b, second)) == (401, 401)


def test_keys_that_were_left_in_the_folder_stop_the_start_or_are_named(
    start, new_node, lasting, settings, caplog
):
    alone = start()
    key = create(alone)
    alone.stop()
    with pytest.raises(SetupError, match="warmgate migrate"):
        new_node(lasting, data_dir=settings["data_dir"])
    create(new_node(lasting))
    assert status(new_node(lasting, data_dir=settings["data_dir"]), key) == 401
    assert "PostgreSQL lacks 1 of the keys" in caplog.text


def test_the_checks_of_a_configuration_read_the_keys_in_postgres(new_node, lasting, settings, postgres):
    exposed = Origin(settings | {"listen": "0.0.0.0:0", "cluster": lasting}, {})
    with pytest.raises(SetupError, match="warmgate keys create"):
        exposed.read()
    create(new_node(lasting))
    assert exposed.read().listen.host == "0.0.0.0"
    postgres.query(f"UPDATE {lasting['name']}.versions SET version = 2 WHERE part = 'keys'")
    with pytest.raises(SetupError, match=r"format 2.*upgrade"):
        exposed.read()


def test_the_commands_work_on_postgres_from_a_host_with_no_gateway(new_node, lasting, settings, home):
    settings["prices"] = {"m": {"input": 1000, "output": 1000}}
    node, file = new_node(lasting), home / "warmgate.yaml"
    sections = {name: settings[name] for name in ("upstreams", "models", "prices")}
    file.write_text(yaml.safe_dump(sections | {"cluster": lasting}))
    flags = "--config", str(file), "--data-dir", str(home / "elsewhere")
    key = json.loads(run("keys", "create", "--budget", "100", "--json", *flags).stdout)
    assert (status(node, key), node.post(ask()).status) == (200, 401)
    assert "Access    1 key" in run("check", *flags).stdout
    node.stop()
    revoked = json.loads(run("keys", "revoke", key["id"], "--json", *flags).stdout)
    assert (revoked["spent"] > 0, status(new_node(lasting), key)) == (True, 401)
    assert not (home / "elsewhere" / "keys.sqlite").exists()
