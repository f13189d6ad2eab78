"""Several processes on one library: races, outages and deaths."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import openai
import pytest
import yaml

from tests.documents.changing import change_at_random
from tests.documents.conftest import Nodes
from tests.support import samples
from tests.support.calling import HIT, MISS, eventually
from warmgate.core.errors import SetupError


@pytest.fixture
def settings(library_settings):
    return library_settings(embeds=True)


@pytest.fixture
def in_postgres(cluster, postgres):
    return cluster | {"postgres": postgres.url}


@pytest.fixture(params=["workers", "postgres"])
def section(request):
    return request.getfixturevalue("cluster" if request.param == "workers" else "in_postgres")


@pytest.fixture
def node(start, tmp_path):
    (tmp_path / "state").mkdir(exist_ok=True)
    return lambda section, worker=0, **sections: start({"worker": worker}, cluster=section, **sections)


def rows_by_table(postgres, section):
    tables = "SELECT tablename FROM pg_tables WHERE schemaname = $1 AND tablename LIKE 'document%'"
    return {
        table: postgres.query(f"SELECT count(*) FROM {section['name']}.{table}")[0][0]
        for (table,) in postgres.query(tables, section["name"])
    }


def test_racing_changes_lose_nothing_and_keep_to_quotas_with_valkey_gone(
    node, section, new_valkey, tenant_of
):
    server = new_valkey()
    documents = {"workers": 1, "per_tenant": {"files": 12}}
    gateways = [node(section | {"valkey": server.url}, each, documents=documents) for each in (0, 1)]
    server.kill()
    tenant = tenant_of(Nodes(*gateways))
    store = tenant.store()

    def add(number):
        with suppress(openai.BadRequestError):
            file = (f"{number}.txt", f"Common {number}.".encode())
            return tenant.stores.files.upload_and_poll(vector_store_id=store, file=file).id

    with ThreadPoolExecutor(6) as pool:
        files = sorted(filter(None, pool.map(add, range(18))))
    assert len(files) == 12
    for each in map(tenant_of, gateways):
        assert [file.id for file in each.files.list(order="asc")] == files
        assert sorted(hit.file_id for hit in each.search(store, "common", max_num_results=50)) == files
    tenant.stores.files.delete(files[0], vector_store_id=store)
    assert [len(tenant.search(store, "common", max_num_results=50)) for _ in gateways] == [11, 11]


def test_changes_at_random_leave_nodes_that_agree_and_then_nothing(
    node, section, tenant_of, tmp_path, request
):
    gateways = [node(section, each) for each in (0, 1)]
    tenant = tenant_of(Nodes(*gateways))
    store, files = tenant.store(), [tenant.upload("Common first.")]

    change = partial(change_at_random, tenant, store, files, changes=30, texts=5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(change, range(4)))
    eventually(lambda: {each.vectors for each in tenant.stores.files.list(store)} <= {"completed"})
    first, second = map(tenant_of, gateways)
    assert (members := list(first.stores.files.list(store))) == list(second.stores.files.list(store))
    for each in (first, second):
        found = {hit.file_id: hit.content[0].text for hit in each.search(store, "common", max_num_results=50)}
        assert found == {member.id: each.files.content(member.id).text for member in members}
    for file in tenant.files.list():
        tenant.files.delete(file.id)
    tenant.stores.delete(store)
    if "postgres" in section:
        rows = rows_by_table(request.getfixturevalue("postgres"), section)
        assert {name for name in rows if rows[name]} <= {
            "document_tenants",
            "document_changes",
            "document_claims",
        }
    else:
        assert list((tmp_path / "state" / "documents" / "contents").iterdir()) == []


def test_a_node_finishes_the_work_of_one_that_is_killed(
    serve, home, settings, node, in_postgres, postgres, embedding_upstream, tenant_of, tmp_path
):
    own = {"cluster": in_postgres, "data_dir": str(tmp_path / "doomed")}
    (home / "warmgate.yaml").write_text(yaml.safe_dump(settings | own))
    doomed = serve()
    node(in_postgres)  # nobody calls it
    tenant = tenant_of(doomed)
    embedding_upstream.hold()
    store, file = tenant.store(), tenant.upload("The car is red. Soup needs salt.", purpose="evals")
    tenant.stores.files.create(store, file_id=file, chunking_strategy={"type": "similarity"})
    embedding_upstream.next_turn()
    embedding_upstream.script = embedding_upstream.answer
    doomed.process.kill()
    doomed.process.wait()
    postgres.query(f"UPDATE {in_postgres['name']}.document_claims SET until = now()")  # to spare the wait
    eventually(lambda: "The car is red. Soup needs salt." in embedding_upstream.inputs)
    tenant = tenant_of(node(in_postgres, 1))
    tenant.embedded(store, file)
    assert tenant.texts(store, "automobile") == ["The car is red. Soup needs salt."]


def test_a_claim_is_renewed_while_its_work_takes_long(
    node, in_postgres, postgres, embedding_upstream, tenant_of
):
    def claimed_until():
        return postgres.query(
            f"SELECT until FROM {in_postgres['name']}.document_claims WHERE job LIKE 'vec%'"
        )

    tenant = tenant_of(Nodes(node(in_postgres, 0), node(in_postgres, 1)))
    embedding_upstream.hold()
    file = tenant.add(store := tenant.store(), "The car is red.").id
    turn, at_first = embedding_upstream.next_turn(), claimed_until()
    eventually(lambda: claimed_until() > at_first)
    embedding_upstream.answer(turn)
    tenant.embedded(store, file)
    assert len(embedding_upstream.posts) == 1


def test_a_queued_file_that_a_call_needs_is_parsed_once_for_all(node, section, embedding_upstream, tenant_of):
    tenant = tenant_of(node(section))
    embedding_upstream.hold()
    in_the_way = tenant.upload("The car is red. Soup needs salt.", purpose="evals")
    tenant.stores.files.create(tenant.store(), file_id=in_the_way, chunking_strategy={"type": "similarity"})
    turn = embedding_upstream.next_turn()
    embedding_upstream.script = embedding_upstream.answer
    file = tenant.files.create(file=("late.txt", b"Late words."), purpose="user_data")
    assert tenant.files.retrieve(file.id).status == "uploaded"
    content = [{"type": "file", "file": {"file_id": file.id}}]
    question = {"model": "m", "messages": [{"role": "user", "content": content}]}
    assert tenant.gateway.post(question).status == 200
    eventually(lambda: tenant.files.retrieve(file.id).status == "processed")
    embedding_upstream.answer(turn)


def test_deleting_on_one_node_purges_the_answers_of_another(node, in_postgres, tenant_of):
    first, second = (tenant_of(node(in_postgres, each)) for each in (0, 1))
    store, other = first.store(), first.upload("Unrelated.")
    first.embedded(store, first.add(store, "The price is 10.").id)
    tools = [{"type": "file_search", "vector_store_ids": [store]}]
    question = {"model": "m", "messages": [{"role": "user", "content": "What is the price?"}], "tools": tools}
    assert [second.gateway.post(question).cache for _ in range(2)] == [MISS, HIT]
    first.files.delete(other)
    eventually(lambda: second.gateway.post(question).cache == MISS)


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_without_postgres_only_stored_documents_are_refused(
    node, in_postgres, postgres, new_cable, tenant_of, fault
):
    def is_served():
        with suppress(openai.InternalServerError):
            return tenant.texts(store, "words") == ["Some words."]

    cable = new_cable(postgres)
    tenant = tenant_of(node(in_postgres | {"postgres": cable.url}))
    store = tenant.store("Some words.")
    assert is_served()
    getattr(cable, fault)()
    for call in (tenant.files.list, partial(tenant.upload, "More."), partial(tenant.search, store, "words")):
        with pytest.raises(openai.InternalServerError, match=r"503.*PostgreSQL"):
            call()
    inline = {"type": "file", "file": {"filename": "a.txt", "file_data": "data:text/plain;base64,V29yZHMu"}}
    for content in ("Hello", [inline]):
        body = {"model": "m", "messages": [{"role": "user", "content": content}]}
        assert tenant.gateway.post(body, samples.CHAT).status == 200
    cable.mend()
    eventually(is_served)
    tenant.gateway.advance(60)
    assert tenant.add(store, "More.").status == "completed"


def test_a_restored_backup_shows_no_tenant_the_text_of_another(node, in_postgres, postgres, tenant_of):
    def restore():
        tables = rows_by_table(postgres, in_postgres)
        emptying = "".join(f"DELETE FROM {in_postgres['name']}.{table};" for table in tables)
        script = f"SET session_replication_role = replica; {emptying}\n{backup}"
        psql = [postgres.programs / "psql", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-"]
        subprocess.run([*psql, postgres.url], input=script, text=True, capture_output=True, check=True)

    gateway = node(in_postgres, keys=[{"key": "a", "tenant": "a"}, {"key": "b", "tenant": "b"}])
    ours, theirs = tenant_of(gateway, "a"), tenant_of(gateway, "b")
    store = ours.store()
    dump = [postgres.programs / "pg_dump", "--data-only", f"--table={in_postgres['name']}.document*"]
    backup = subprocess.check_output([*dump, postgres.url], text=True)
    ours.embedded(store, ours.add(store, "The car is red.").id)
    assert ours.texts(store, "automobile") == ["The car is red."]
    restore()
    assert list(ours.stores.files.list(store)) == []
    theirs.embedded(other := theirs.store(), theirs.add(other, "The car is secret.").id)
    ours.embedded(store, ours.add(store, "The car is red.").id)
    assert ours.texts(store, "the automobile") == ["The car is red."]


def test_without_pgvector_the_error_says_what_to_do(node, cluster, postgres, tenant_of):
    name = f"plain_{secrets.token_hex(6)}"
    postgres.query(f"CREATE ROLE {name} LOGIN")
    postgres.query(f"CREATE DATABASE {name} OWNER {name}")
    tenant = tenant_of(node(cluster | {"postgres": f"postgresql://{name}@127.0.0.1:{postgres.port}/{name}"}))
    with pytest.raises(openai.InternalServerError, match=r"pgvector 0\.8.*CREATE EXTENSION vector"):
        tenant.upload("Some words.")
    assert tenant.gateway.post({"model": "m", "messages": []}).status == 200


def test_tables_of_a_newer_format_are_refused(node, in_postgres, postgres, tenant_of):
    tenant_of(node(in_postgres)).upload("Some words.", purpose="evals")
    postgres.query(f"UPDATE {in_postgres['name']}.versions SET version = 99 WHERE part = 'documents'")
    with pytest.raises(SetupError, match=r"format 99.*upgrade"):
        node(in_postgres, 1)
