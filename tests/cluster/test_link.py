"""The way to Valkey: each kind of deployment, and each way that it fails."""

import asyncio
import logging
import random
import time

import pytest
import trustme

from tests.cluster.joining import until
from tests.cluster.topologies import new_shards, new_watched_pair
from tests.support.calling import PATIENCE
from tests.support.ports import free_port
from warmgate.core.config.loading import load_config
from warmgate.core.errors import SetupError
from warmgate.core.valkey_url import Login, parse_valkey_url
from warmgate.stores.valkey.errors import ValkeyDownError, ValkeyRefusedError
from warmgate.stores.valkey.script import Script
from warmgate.stores.valkey.slots import slot_of

ECHO = Script("redis.call('SET', KEYS[1], ARGV[1]) return redis.call('GET', KEYS[1])")


async def round_trip(link, count=50):
    keys = [link.key(f"k{number}") for number in range(count)]
    assert await asyncio.gather(*(link.run(ECHO, [key], [key]) for key in keys)) == keys
    assert await asyncio.gather(*(link.send(b"GET", key) for key in keys)) == keys
    return keys


def lines(caplog):
    return [record.getMessage().split(" (")[0] for record in caplog.records if record.name == "warmgate"]


async def test_replies_belong_to_their_commands(join):
    link, chance = (await join()).valkey, random.Random(1)
    values = [chance.randbytes(chance.choice([0, 1, 100, 300_000])) for _ in range(200)]
    replies = [link.run(ECHO, [link.key("k")], [value]) for value in values]
    replies[7].cancel()
    del replies[7], values[7]
    assert await asyncio.gather(*replies) == values


async def test_an_error_fails_one_command_and_is_logged_without_its_words(join, caplog):
    link = (await join()).valkey
    with pytest.raises(ValkeyRefusedError, match="unknown command"):
        await link.send(b"NONSENSE", b"key", b"a secret answer")
    await round_trip(link)
    assert "NONSENSE" in caplog.text
    assert "secret" not in caplog.text


async def test_forgotten_scripts_are_sent_again(join, new_valkey):
    link = (await join(valkey=(server := new_valkey()).url)).valkey
    await round_trip(link)
    server.client.script_flush()
    await round_trip(link)


@pytest.mark.parametrize(("fail", "mend"), [("freeze", "thaw"), ("kill", "restart")])
async def test_an_outage_fails_fast_with_one_line_each_way(join, new_valkey, caplog, fail, mend):
    caplog.set_level(logging.INFO)
    link = (await join(valkey=(server := new_valkey()).url, deadline="1s")).valkey
    getattr(server, fail)()
    with pytest.raises(ValkeyDownError):
        await link.send(b"GET", b"k")
    assert isinstance(link.send(b"GET", b"k").exception(), ValkeyDownError)
    await asyncio.sleep(0.5)  # it is tried again meanwhile
    getattr(server, mend)()
    await until(lambda: link.is_up)
    await round_trip(link)
    assert lines(caplog) == ["Valkey is down", "Valkey is back."]


async def test_a_stall_of_our_own_is_not_blamed_on_valkey(join):
    link = (await join(deadline="500ms")).valkey
    reply = link.send(b"GET", b"k")
    await asyncio.sleep(0)
    time.sleep(0.7)  # noqa: ASYNC251
    assert await reply is None


async def test_a_node_starts_without_valkey_and_joins_later(join, valkey, new_cable):
    (cable := new_cable(valkey)).cut()
    first, late = await join(), await join(valkey=cable.url)
    assert late.health() == {"valkey": "down"}
    cable.mend()
    await until(lambda: first.nodes == late.nodes == 2)
    await late.close()
    await until(lambda: first.nodes == 1)


async def test_a_user_needs_only_the_documented_rights(join, new_valkey, cluster):
    name = cluster["name"]
    rights = f"~{name}:* &{name}:* +@all -@admin -@dangerous"
    server = new_valkey("user default off", f"user gate on >p/w@ {rights}")
    node = await join(valkey=f"redis://gate:p%2Fw@@127.0.0.1:{server.port}/3")
    await round_trip(node.valkey)
    for url in (f"redis://gate:guess@127.0.0.1:{server.port}", server.url):
        with pytest.raises(SetupError, match=r"WRONGPASS|NOAUTH") as refusal:
            await join(valkey=url)
        assert "guess" not in str(refusal.value)


async def test_tls_checks_both_sides(join, new_valkey, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := tmp_path / "own.pem"
    )
    new_valkey(f"tls-port {port}", f"tls-cert-file {pem}", f"tls-key-file {pem}", f"tls-ca-cert-file {ca}")
    url = f"rediss://127.0.0.1:{port}?ssl_certfile={pem}"
    await round_trip((await join(valkey=url, ca_file=str(ca))).valkey)
    with pytest.raises(SetupError, match="not trusted"):
        await join(valkey=url)


async def test_sentinel_leads_to_each_new_primary(join, new_valkey):
    primary, replica, sentinel = new_watched_pair(new_valkey)
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}"
    link = (await join(valkey=f"redis+sentinel://{hosts}/main")).valkey
    await round_trip(link)
    with pytest.raises(SetupError, match="knows no primary"):
        await join(valkey=f"redis+sentinel://{hosts}/other")
    with pytest.raises(SetupError, match="is a Sentinel"):
        await join(valkey=sentinel.url)
    primary.kill()
    await until(lambda: link.changes_of_server > 1 and link.is_up)
    keys = await round_trip(link, 60)
    assert replica.client.get(keys[-1]) == keys[-1]


async def test_a_cluster_spreads_keys_and_may_move_them(join, new_valkey, caplog):
    shards = new_shards(new_valkey)
    link = (await join(valkey=shards[1].url)).valkey
    keys = await round_trip(link)
    assert all(shard.client.dbsize() > 5 for shard in shards)
    assert {key async for found in link.scan(link.key("k*")) for key in found} == set(keys)
    for key in (b"a{b}c", b"{}a{b}", b"a{b", b"}{a}", "你好".encode()):
        assert slot_of(key) == shards[0].client.execute_command("CLUSTER", "KEYSLOT", key)

    key = next(each for each in keys if slot_of(each) <= 5000)
    source, target = (shard.client.execute_command for shard in shards[:2])
    target("CLUSTER", "SETSLOT", slot_of(key), "IMPORTING", source("CLUSTER", "MYID"))
    source("CLUSTER", "SETSLOT", slot_of(key), "MIGRATING", target("CLUSTER", "MYID"))
    source("MIGRATE", "127.0.0.1", shards[1].port, key, 0, 20_000)
    shards[1].client.script_flush()
    assert await asyncio.wait_for(link.run(ECHO, [key], [b"moved"]), PATIENCE) == b"moved"
    await round_trip(link)
    assert link.changes_of_server == 1
    for each in (target, source):
        each("CLUSTER", "SETSLOT", slot_of(key), "NODE", target("CLUSTER", "MYID"))
    await round_trip(link)
    assert link.changes_of_server > 1
    assert lines(caplog) == []


async def test_connections_with_nothing_to_say_are_kept_open(join, new_valkey):
    shards = new_shards(new_valkey)
    await join(valkey=shards[0].url)

    def pinged(shard):
        return [each["cmd"] for each in shard.client.client_list()].count("ping")

    await until(lambda: sum(map(pinged, shards)) >= 3)  # two shards are idle, and so is the subscriber


def test_a_url_may_say_everything():
    url = parse_valkey_url("VALKEYS+sentinel://u:p%3A@a,[::1]:7/main/2?sentinel_password=s")
    assert [str(host) for host in url.hosts] == ["a:26379", "[::1]:7"]
    assert url[1:6] == (True, Login("u", "p:"), 2, "main", Login("default", "s"))
    assert parse_valkey_url("redis://:pw@a").login == Login("default", "pw")


@pytest.mark.parametrize(
    ("section", "complaint"),
    [
        ({"valkey": "127.0.0.1:6379"}, "such as redis://"),
        ({"valkey": "redis://u:hunter/2@a"}, "cluster.valkey"),
        ({"valkey": "redis://:hunter@a:99999"}, "has a host"),
        ({"valkey": "redis://:hunter@a..b"}, "host name with an empty part"),
        ({"valkey": "redis://a/first"}, "number of a database"),
        ({"valkey": "redis://a?db=hunter"}, "unknown option"),
        ({"valkey": "redis+sentinel://a"}, "name the primary"),
        ({"valkey": "redis://a", "postgres": "mysql://u:hunter@a"}, "such as postgresql://"),
        ({"valkey": "redis://a", "name": "My-Team"}, "small letters"),
        ({"postgres": "postgresql://a"}, "valkey"),
    ],
)
def test_a_bad_section_is_explained_without_its_password(section, complaint):
    with pytest.raises(SetupError, match=complaint) as refusal:
        load_config({"cluster": section}, {})
    assert "hunter" not in str(refusal.value)
