"""`warmgate migrate`, from a node that has been used to a cluster that serves its data."""

import json
import shutil

import openai
import pytest
import yaml

from tests.support import samples
from tests.support.calling import ADMIN, PATIENCE, bearer, eventually
from tests.support.command import run
from tests.support.samples import RESPONSES, ask
from warmgate.cli.main import main
from warmgate.stores.postgres.audit import AuditTables
from warmgate.stores.postgres.errors import PostgresError
from warmgate.telemetry.audit import moving

AUDIT = {"log": True}


@pytest.fixture
def section(cluster, postgres):
    return cluster | {"postgres": postgres.url}


@pytest.fixture
def command(section, settings, tmp_path, capsys):
    """The exit code and all that was printed, with the cluster's configuration."""
    (file := tmp_path / "cluster.yaml").write_text(yaml.safe_dump({"cluster": section}))

    def run_it(*words, folder=settings["data_dir"]):
        code = main([*words, "--config", str(file), "--data-dir", str(folder)])
        return code, "".join(capsys.readouterr())

    return run_it


def use(start, calls):
    gateway = start(audit=AUDIT)
    for _ in range(calls):
        gateway.post(ask())
    gateway.stop()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def totals(command):
    """Requests in the usage, and records in the audit log."""
    usage, audit = (json.loads(command(*words, "--json")[1]) for words in (["usage"], ["audit", "verify"]))
    assert audit["problems"] == []
    return usage["total"]["requests"], audit["records"]


def client_of(gateway, key):
    return openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=key, max_retries=0, timeout=PATIENCE)


def test_a_cluster_node_on_an_empty_folder_serves_all_that_a_single_node_had(serve, home, upstream, section):
    pytest.importorskip("markdown_it")
    asked = []

    def script(turn):
        asked.append(turn.json)
        turn.reply(samples.completion() | {"usage": {"prompt_tokens": 100, "completion_tokens": 50}})

    upstream.script = script
    config = {
        "admin_key": "admin-secret",
        "upstreams": {"main": {"url": upstream.url, "apis": ["chat"]}},
        "models": {"m": {"targets": [{"upstream": "main"}]}},
        "prices": {"m": {"input": 10, "output": 20}},
        "audit": AUDIT,
    }
    (file := home / "gateway.yaml").write_text(yaml.safe_dump(config))
    old = ["--config", file, "--data-dir", home / "old"]
    new = ["--config", file, "--data-dir", home / "new"]
    single = serve(*old)
    key, other = (
        single.post({"tenant": name, "budget": 5, "budget_per": "month"}, "/admin/keys", ADMIN).json["key"]
        for name in "ab"
    )
    with client_of(single, key) as client:
        client.chat.completions.create(**ask())
        response = client.responses.create(model="m", input="My name is Ada.").id
        store = client.vector_stores.create(name="policies").id
        upload = ("leave.md", b"# Leave\n\nStaff get ten days of paid leave.")
        document = client.vector_stores.files.upload_and_poll(vector_store_id=store, file=upload).id
    single.stop()
    link = json.loads(run("audit", "verify", *old, "--json").stdout)["last"]

    file.write_text(yaml.safe_dump(config | {"cluster": section}))
    before, first, second = contents(home / "old"), run("migrate", *old), run("migrate", *old)
    assert (first.returncode, first.stderr) == (0, "")
    for line in ("Keys: 2", "Stored responses: 1", "vector stores: 1", "usage: 1"):
        assert f"{line} moved" in first.stdout
    assert "The cache" in first.stdout
    assert (second.returncode, second.stdout.count("nothing new"), " moved" in second.stdout) == (0, 8, False)
    assert contents(home / "old") == before

    node = serve(*new)
    assert node.post(ask()).status == 401
    spent = {each["tenant"]: each["spent"] for each in node.get("/admin/keys", ADMIN).json["keys"]}
    assert spent == {"a": pytest.approx(0.004), "b": 0}
    with client_of(node, key) as client:
        assert client.responses.retrieve(response).output_text == "Hi"
        client.responses.create(model="m", input="Who am I?", previous_response_id=response)
        assert "Ada" in json.dumps(asked[-1])
        assert client.files.content(document).content == upload[1]
        (found,) = eventually(lambda: client.vector_stores.search(store, query="paid leave").data)
        assert "ten days" in found.content[0].text
    for path in (f"{RESPONSES}/{response}", f"/v1/files/{document}", f"/v1/vector_stores/{store}"):
        assert node.get(path, bearer(other)).status == 404
    (row,) = node.get("/admin/usage?by=tenant&model=m", ADMIN).json["rows"]
    assert (row["tenant"], row["requests"], row["cost"]) == ("a", 3, 0.006)
    node.stop()
    verified = run("audit", "verify", *new, "--expect", link)
    assert (verified.returncode, "All 2 chains are whole" in verified.stdout) == (0, True)


def test_a_later_run_or_a_copy_of_the_folder_counts_nothing_twice(start, command, settings, tmp_path):
    use(start, 2)
    command("migrate")
    command("migrate", folder=shutil.copytree(settings["data_dir"], tmp_path / "copy"))
    assert totals(command) == (2, 5)
    use(start, 1)
    assert "Audit records: 4 moved" in command("migrate")[1]
    assert totals(command) == (3, 9)


def test_a_run_that_was_interrupted_is_finished_by_the_next(start, command, monkeypatch):
    use(start, 10)
    append = AuditTables.append

    async def append_and_fail(tables, chain, lines):
        await append(tables, chain, lines)
        raise PostgresError("PostgreSQL failed")

    with monkeypatch.context() as patch:
        patch.setattr(moving, "BYTES_AT_ONCE", 1000)
        patch.setattr(AuditTables, "append", append_and_fail)
        code, printed = command("migrate")
    assert (code, "run the command again" in printed) == (1, True)
    assert "cut off" in command("audit", "verify")[1]
    assert command("migrate")[0] == 0
    assert totals(command) == (10, 13)


def test_a_changed_weight_holds_in_the_cluster(start, command, new_node, section):
    single = start()
    assert (
        single.post({"model": "m", "upstream": "main", "weight": 7}, "/admin/routing/weight", ADMIN).status
        == 200
    )
    single.stop()
    assert "weights: 1 moved" in command("migrate")[1]
    assert new_node(section).targets("weight") == [7]


DAMAGE = {
    "has been changed": lambda lines: lines.__setitem__(2, lines[2].replace(b"call", b"\xff\0")),
    "repeated": lambda lines: lines.insert(2, lines[2]),
    "is missing": lambda lines: lines.pop(2),
    "cut off": list.pop,
}


@pytest.mark.parametrize("finding", DAMAGE)
def test_a_broken_chain_stays_broken(finding, start, command, settings):
    use(start, 2)
    (file,) = settings["data_dir"].glob("audit/*.jsonl")
    DAMAGE[finding](lines := file.read_bytes().splitlines(keepends=True))
    file.write_bytes(b"".join(lines))
    assert command("migrate")[0] == 0
    code, printed = command("audit", "verify")
    assert (code, finding in printed) == (1, True)


def test_a_rotated_log_of_workers_stays_whole(new_node, command, settings):
    for worker in range(2):
        audit = AUDIT | {"rotate_at": 1, "keep_files": 2}
        for _ in range(2):
            new_node(worker=worker, data_dir=settings["data_dir"], audit=audit).stop()
    command("migrate")
    code, printed = command("audit", "verify")
    assert (code, printed.count("removed by rotation"), "All 2 chains" in printed) == (0, 2, True)


def test_it_says_what_is_in_its_way(start, command, tmp_path, capsys):
    assert "no data folder" in command("migrate")[1]
    start()
    code, printed = command("migrate")
    assert (code, "is using the data folder" in printed) == (1, True)
    (file := tmp_path / "single.yaml").write_text("audit: {log: true}")
    assert main(["migrate", "--config", str(file), "--data-dir", str(tmp_path)]) == 1
    assert "needs `cluster.postgres`" in capsys.readouterr().err
