"""What a running gateway writes in its audit log, and in its own."""

import json
import resource
import signal
import subprocess
from operator import itemgetter

import pytest
import yaml

from tests.support.calling import ADMIN, PATIENCE, bearer, eventually
from tests.support.command import COMMAND, run
from tests.support.samples import ask
from warmgate.core.errors import SetupError
from warmgate.telemetry.audit.verifying import verify

A = bearer("secret-of-a")


@pytest.fixture
def folder(settings):
    return settings["data_dir"] / "audit"


@pytest.fixture
def configured(home, settings):
    chosen = {name: settings[name] for name in ("upstreams", "models", "admin_key")}
    chosen |= {"data_dir": str(settings["data_dir"]), "audit": {"log": True}, "cache": {"persist": False}}
    (home / "warmgate.yaml").write_text(yaml.safe_dump(chosen))


def text_of(folder):
    return "".join(path.read_text() for path in sorted(folder.glob("*.jsonl")))


def written(folder, kind):
    return [each for each in map(json.loads, text_of(folder).split("\n")[:-1]) if each["kind"] == kind]


def requests_in(folder):
    return list(map(itemgetter("tenant", "method", "path", "status"), written(folder, "request")))


def test_there_is_no_log_unless_it_is_asked_for(gateway, folder):
    gateway.post(ask())
    assert gateway.get("/admin/audit", ADMIN).status == 404
    assert not folder.exists()


def test_each_call_has_a_record_with_no_prompt_or_key(priced, start, folder):
    gateway = start(audit={"log": True})
    replies = [gateway.post(ask("my private words"), headers=A) for _ in range(5)]
    gateway.post(ask(), headers=bearer("secret-of-nobody"))
    gateway.get("/v1/models", A)
    gateway.stop()
    miss, *hits, refused = written(folder, "call")
    assert [each["request_id"] for each in (miss, *hits)] == [
        each.headers["x-warmgate-request-id"] for each in replies
    ]
    expected = {
        "tenant": "a",
        "api": "chat",
        "model": "m",
        "upstream": "main",
        "cache": "miss",
        "cost": 0.002,
    }
    assert miss.items() >= (expected | {"input_tokens": 100, "output_tokens": 50}).items()
    assert {(each["cache"], each["cost"], each["saved_cost"]) for each in hits} == {("hit", 0, 0.002)}
    assert (refused["status"], refused["tenant"]) == (401, "")
    assert [(each["tenant"], each["path"]) for each in written(folder, "request")] == [("a", "/v1/models")]
    assert "private" not in text_of(folder)
    assert "secret" not in text_of(folder)
    assert verify(folder).problems == []


def test_a_record_has_the_callers_trace_id_or_a_new_one(start, folder):
    gateway, trace_id = start(audit={"log": True}), "0af7651916cd43dd8448eb211c80319c"
    gateway.post(ask(), headers={"traceparent": f"00-{trace_id}-b7ad6b7169203331-01"})
    gateway.post(ask())
    gateway.stop()
    given, new = (each["trace_id"] for each in written(folder, "call"))
    assert (given, len(new)) == (trace_id, 32)
    assert new != given


def test_prompts_are_recorded_on_request_to_the_byte(priced, start, folder):
    gateway = start(audit={"log": True, "prompts": True, "max_prompt": "1KB"})
    body = json.dumps(ask("你好\u2028"), indent=2, ensure_ascii=False)
    for each in (body.encode(), b"\xff not JSON", ask("long " * 300)):
        gateway.post(each, headers=A)
    gateway.post(ask("a stranger's"))
    gateway.stop()
    calls = written(folder, "call")
    assert [each.get("request") for each in calls] == [body, "\ufffd not JSON", None, None]
    assert calls[2]["request_bytes"] > 1500


def test_admin_actions_are_recorded_and_reading_is_not(priced, start, folder):
    gateway = start(audit={"log": True})
    gateway.post(ask(), headers=A)
    gateway.admin("purge", {"tenant": "a"})
    gateway.post({"tenant": "secret", "other": 1}, "/admin/cache/pin", ADMIN)
    gateway.post({}, "/admin/secret", ADMIN)
    gateway.get("/admin/routing", ADMIN)
    assert gateway.get("/admin/audit", A).status == 401
    gateway.stop()
    purge, pin, unknown = written(folder, "admin")
    assert (purge["path"], purge["asked"], purge["result"]) == (
        "/admin/cache/purge",
        {"tenant": "a"},
        {"purged": 1},
    )
    assert purge["seq"] > written(folder, "call")[0]["seq"]
    assert [(each["path"], each["status"]) for each in (pin, unknown)] == [
        ("/admin/cache/pin", 400),
        (None, 404),
    ]
    assert "secret" not in text_of(folder)


def test_a_wrong_admin_key_is_recorded_and_a_flood_of_them_is_counted(priced, start, folder):
    gateway = start(audit={"log": True})
    assert gateway.post({"name": "secret"}, "/admin/keys/secret/revoke", A).status == 401
    for _ in range(150):
        gateway.get("/admin/secret")
    gateway.stop()
    first, second, *rest = written(folder, "denied")
    assert (first["method"], first["path"], first["status"]) == ("POST", "/admin/keys/{id}/revoke", 401)
    assert (second["method"], second["path"]) == ("GET", None)
    assert len(rest) < 125
    assert sum(each.get("skipped", 1) for each in rest) == 149
    assert "secret" not in text_of(folder)
    assert verify(folder).problems == []


def test_a_key_is_recorded_by_its_id_alone(priced, start, folder):
    gateway = start(audit={"log": True})
    made = gateway.post({"tenant": "c", "rpm": 5}, "/admin/keys", ADMIN).json
    rotated = gateway.post({}, f"/admin/keys/{made['id']}/rotate", ADMIN).json
    gateway.post({}, f"/admin/keys/{rotated['key']}/revoke", ADMIN)
    gateway.stop()
    create, rotate, mistaken = written(folder, "admin")
    assert (create["asked"], create["result"]) == ({"tenant": "c", "rpm": 5}, {"id": made["id"]})
    assert (rotate["path"], mistaken["path"]) == (
        f"/admin/keys/{made['id']}/rotate",
        "/admin/keys/{id}/revoke",
    )
    assert made["key"] not in text_of(folder)
    assert rotated["key"] not in text_of(folder)


def test_a_reload_turns_it_on_and_off_and_that_is_recorded(gateway, folder):
    for number, audit in enumerate([{"log": True}, {"log": True, "prompts": True}, {}, {"log": True}]):
        assert gateway.reload(audit=audit).status == 200
        gateway.post(ask(str(number)))
    gateway.stop()
    assert ["request" in each for each in written(folder, "call")] == [False, True, False]
    assert [each["log"] for each in written(folder, "configured")] == [True, True, False, True]
    assert verify(folder).problems == []


def test_a_folder_that_cannot_be_used_stops_the_start(start, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match="Cannot keep the audit log"):
        start(audit={"log": True, "folder": tmp_path / "file" / "audit"})


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits another process's files")
def test_a_disk_that_fills_and_then_a_kill_leave_the_chain_whole(configured, serve, folder):
    gateway = serve()
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (5000, usual[1]))
    assert {gateway.post(ask()).status for _ in range(30)} == {200}
    eventually(lambda: gateway.get("/admin/audit", ADMIN).json["error"])
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, usual)
    eventually(lambda: len(written(folder, "call")) == 30)
    gateway.process.kill()
    gateway.process.wait()
    serve().stop()
    result = run("audit", "verify")
    assert (result.returncode, "had not stopped cleanly" in result.stdout) == (0, True)


def test_with_json_logs_every_line_is_json(configured):
    command = [*COMMAND, "serve", "--port", "0", "--log-format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        lines = [json.loads(each) for each in (first, *process.communicate(timeout=PATIENCE)[0].splitlines())]
    assert "ready at http://127.0.0.1:" in lines[0]["message"]
    assert lines[-1]["message"].startswith("The audit log ends at record 3:")
    assert {(*each, each["level"]) for each in lines} == {("time", "level", "logger", "message", "info")}


def test_requests_about_the_gateways_stored_responses_are_recorded(priced, start, upstream, folder):
    gateway = start(audit={"log": True}, upstreams={"main": {"url": upstream.url, "apis": ["chat"]}})
    path = "/v1/responses/" + gateway.post({"model": "m", "input": "Hi"}, "/v1/responses", A).json["id"]
    gateway.get(path, A)
    gateway.get(f"{path}/input_items?after=private", A)
    gateway.get(path, bearer("secret-of-b"))
    gateway.post(b"", path, A, "DELETE")
    gateway.get("/v1/responses/secret-of-a", A)
    gateway.stop()
    assert requests_in(folder) == [
        ("a", "GET", path, 200),
        ("a", "GET", f"{path}/input_items", 200),
        ("团队", "GET", "/v1/responses/{id}", 404),
        ("a", "DELETE", path, 200),
        ("a", "GET", "/v1/responses/{id}", 404),
    ]
    assert verify(folder).problems == []


def test_requests_about_a_providers_objects_are_recorded_with_its_status(start, upstream, folder):
    gateway = start(audit={"log": True})
    upstream.script = lambda turn: turn.reply({"id": "resp_1"})
    gateway.get("/v1/responses/resp_1")
    upstream.script = lambda turn: turn.reply({"error": {"message": "No."}}, status=404)
    gateway.get("/v1/conversations/conv_1/items/msg_1")
    gateway.stop()
    assert requests_in(folder) == [
        ("default", "GET", "/v1/responses/resp_1", 200),
        ("default", "GET", "/v1/conversations/{id}/items/{id}", 404),
    ]
