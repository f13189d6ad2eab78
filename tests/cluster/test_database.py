"""The way to PostgreSQL: migrations, deadlines and outages."""

import asyncio
import logging
import secrets

import pytest

from tests.cluster.joining import until
from tests.support.calling import eventually
from warmgate.core.config.loading import load_config
from warmgate.core.errors import SetupError
from warmgate.stores.postgres.errors import PostgresError

STEPS = ["CREATE TABLE notes (text text UNIQUE)", "INSERT INTO notes VALUES ('once')"]


async def ask(database, sql, seconds=10):
    async with database.transaction(seconds) as connection:
        return await connection.fetchval(sql)


async def test_nodes_that_start_together_migrate_once(join, postgres):
    databases = [(await join(postgres=postgres.url)).postgres for _ in range(4)]
    await asyncio.gather(*(each.migrate("notes", STEPS) for each in databases))
    assert await ask(databases[0], "SELECT count(*) FROM notes") == 1
    with pytest.raises(SetupError, match=r"format 2 of `notes`.*upgrade"):
        await databases[0].migrate("notes", STEPS[:1])


async def test_a_failed_migration_leaves_nothing(join, postgres):
    database = (await join(postgres=postgres.url)).postgres
    with pytest.raises(SetupError, match="syntax error"):
        await database.migrate("notes", [STEPS[0], "NONSENSE"])
    await database.migrate("notes", STEPS)
    with pytest.raises(PostgresError, match="duplicate key") as refusal:
        await ask(database, STEPS[1])
    assert "once" not in str(refusal.value)


async def test_slow_queries_end_at_their_deadline_and_free_their_connections(join, postgres):
    database = (await join(postgres=postgres.url)).postgres
    slow = [ask(database, "SELECT pg_sleep(3)", 0.3) for _ in range(12)]
    assert {type(each) for each in await asyncio.gather(*slow, return_exceptions=True)} == {PostgresError}
    assert await asyncio.gather(*(ask(database, "SELECT 1") for _ in range(12))) == [1] * 12


@pytest.mark.parametrize("failure", ["cut", "freeze"])
async def test_an_outage_ends_waiting_work_with_one_line_each_way(join, postgres, new_cable, caplog, failure):
    caplog.set_level(logging.INFO)
    database = (await join(postgres=(cable := new_cable(postgres)).url)).postgres
    await ask(database, "SELECT 1")
    getattr(cable, failure)()
    with pytest.raises(PostgresError):
        await ask(database, "SELECT 1", 1000)
    await until(lambda: not database.is_up)
    with pytest.raises(PostgresError, match="is down"):
        await ask(database, "SELECT 1")
    cable.mend()
    await until(lambda: database.is_up)
    assert await ask(database, "SELECT 1") == 1
    assert [each.split(" (")[0] for each in caplog.messages] == ["PostgreSQL is down", "PostgreSQL is back."]


@pytest.mark.parametrize("rest", ["@127.0.0.1:{port}/absent", "/x@127.0.0.1:{port}"])
async def test_a_wrong_url_stops_the_start_without_its_password(join, postgres, rest):
    with pytest.raises(SetupError, match=r"cluster\.postgres") as refusal:
        await join(postgres="postgresql://127.0.0.1:hunter" + rest.format(port=postgres.port))
    assert "hunter" not in str(refusal.value)


@pytest.mark.parametrize("password", ["a[hunter]b", "hunter\u2100"], ids=["brackets", "not-ascii"])
def test_a_password_that_spoils_the_url_is_not_quoted(password):
    section = {"valkey": "redis://127.0.0.1", "postgres": f"postgresql://me:{password}@127.0.0.1/db"}
    with pytest.raises(SetupError, match="percent-encode") as refusal:
        load_config({"cluster": section}, {})
    assert "hunter" not in str(refusal.value)


async def test_a_schema_of_another_role_is_refused_and_nothing_goes_into_public(join, postgres):
    name = f"plain_{secrets.token_hex(6)}"
    postgres.query(f"CREATE ROLE {name} LOGIN")
    postgres.query(f"CREATE DATABASE {name} OWNER {name}")
    address = f"127.0.0.1:{postgres.port}/{name}"
    superuser = (await join(postgres=f"postgresql://warmgate@{address}")).postgres
    await ask(superuser, f"CREATE SCHEMA {superuser.schema}")
    database = (await join(postgres=f"postgresql://{name}@{address}")).postgres
    with pytest.raises(SetupError, match="may not use that schema"):
        await database.migrate("notes", STEPS)
    await ask(superuser, f"ALTER SCHEMA {superuser.schema} OWNER TO {name}")
    await database.migrate("notes", STEPS)
    assert await ask(superuser, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == 0


async def test_the_login_has_no_setting_that_a_pooler_refuses(join, postgres):
    database = (await join(postgres=postgres.url)).postgres
    at_login = await ask(database, "SELECT array_agg(name) FROM pg_settings WHERE source = 'client'")
    assert set(at_login) <= {"application_name", "client_encoding"}
    assert await ask(database, "SHOW idle_in_transaction_session_timeout") == "1min"


def test_readiness_names_what_is_down(new_node, cluster, valkey, postgres, new_cable):
    cables = {"valkey": new_cable(valkey), "postgres": new_cable(postgres)}
    node = new_node(cluster | {name: cable.url for name, cable in cables.items()})
    assert node.get("/readyz").json == {"status": "ready", "valkey": "up", "postgres": "up"}
    for name, cable in cables.items():
        cable.cut()
        eventually(lambda name=name: node.get("/readyz").json[name] == "down")
        assert (node.get("/readyz").status, node.get("/readyz").json["status"]) == (200, "degraded")
        cable.mend()
        eventually(lambda: node.get("/readyz").json["status"] == "ready")
