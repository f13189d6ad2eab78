"""Fills a data folder through a real server, and keeps it for later releases to open.

    python -m tests.release.keep_folder NAME [PART...]

Beside it goes `contents.json`: its settings, and for each item a request and what the reply must hold.
"""

import json
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.release.folder_upstream import ORIGIN, FolderUpstream
from tests.support.calling import ADMIN, HIT, bearer, eventually
from tests.support.samples import CHAT, EMBEDDINGS, MESSAGES, RESPONSES, ask

FOLDERS = Path(__file__).with_name("folders")
OWNER, STRANGER = bearer("key-of-the-owner"), bearer("key-of-a-stranger")
CACHED = OWNER | {"cache-control": "only-if-cached"}
TEXTS = {
    "ferry.md": ("# Timetable\n\nThe ferry leaves at noon.", "When does it leave?"),
    "请假.md": ("# 请假\n\n员工每年有十天带薪年假。", "年假有几天"),
}


def settings_for(parts):
    apis = ["chat", "responses", "messages", "embeddings"]
    canary = {"share": "10%", "targets": [{"upstream": "main", "model": "next"}]}
    settings = {
        "admin_key": "admin-secret",
        "keys": [{"key": "key-of-the-owner", "tenant": "a"}, {"key": "key-of-a-stranger", "tenant": "b"}],
        "upstreams": {"main": {"url": f"{ORIGIN}/v1", "apis": apis}, "chat": {"url": f"{ORIGIN}/v1"}},
        "models": {
            "m": {"targets": [{"upstream": "main"}]},
            "translated": {"targets": [{"upstream": "chat"}]},
            "vectors": {"targets": [{"upstream": "main"}]},
            "tried": {"targets": [{"upstream": "main"}], "canary": canary},
        },
        "cache": {"memory": "32MB", "max_entry": "1MB", "disk": "8MB"},
    }
    if {"similar", "documents"} & set(parts):
        settings["embedder"] = {"model": "vectors", "deadline": "10s"}
        settings["models"]["loose"] = {"targets": [{"upstream": "main"}], "cache": {"match": "semantic"}}
    if {"keys", "usage"} & set(parts):
        settings["prices"] = {"m": {"input": 2, "output": 8}}
    return settings | ({"audit": {"log": True}} if "audit" in parts else {})


def item(path, body=None, headers=OWNER, status=200, **expected):
    """`expected` has any of `cache`, `text` (the whole body) and `holds` (a part of its JSON)."""
    return {"path": path, "body": body, "headers": headers, "status": status, **expected}


def done(reply):
    assert reply.status == 200, reply.body
    return reply


def soon(condition):
    """Asks seldom, since every request adds to the audit log."""
    eventually(lambda: time.sleep(0.3) or condition())


def entries(gateway):
    key = done(gateway.post(ask("List this."), CHAT, OWNER)).headers["x-warmgate-cache-key"]
    (entry,) = gateway.admin("list", {"key": key})["entries"]
    facts = {name: entry[name] for name in ("key", "tenant", "model", "bytes")}
    yield item("/admin/cache/list", {"key": key}, ADMIN, holds={"entries": [facts]})


def answers(gateway):
    for path, body in (
        (CHAT, ask("Is the tea hot?")),
        (CHAT, ask("茶热吗？🙂", stream=True)),
        (MESSAGES, ask("Is the tea hot?", max_tokens=50)),
        (MESSAGES, ask("茶热吗？", max_tokens=50, stream=True)),
        (EMBEDDINGS, {"model": "m", "input": ["green tea", "绿茶"]}),
    ):
        done(gateway.post(body, path, OWNER))
        yield item(path, body, CACHED, cache=HIT, text=done(gateway.post(body, path, CACHED)).body.decode())
    key = done(gateway.post(ask("Forget this."), CHAT, OWNER)).headers["x-warmgate-cache-key"]
    gateway.admin("purge", {"key": key})
    yield item(CHAT, ask("Forget this."), CACHED, 504)


def ids(gateway):
    made = done(gateway.post({"model": "m", "input": "Hello"}, RESPONSES, OWNER)).json["id"]
    yield item(f"{RESPONSES}/{made}", holds={"seen": f"{RESPONSES}/{made}"})
    yield item(f"{RESPONSES}/{made}", headers=STRANGER, status=404)


def responses(gateway):
    made = done(gateway.post({"model": "translated", "input": "你好, tea?"}, RESPONSES, OWNER)).json
    path = f"{RESPONSES}/{made['id']}"
    yield item(path, holds=made)
    yield item(f"{path}/input_items", holds=done(gateway.get(f"{path}/input_items", OWNER)).json)
    yield item(path, headers=STRANGER, status=404)


def rollbacks(gateway):
    done(gateway.post({"model": "tried", "action": "rollback"}, "/admin/routing/canary", ADMIN))
    canary = {"rolled_back": gateway.routing("tried")["canary"]["rolled_back"]}
    assert canary["rolled_back"]
    yield item("/admin/routing", headers=ADMIN, holds={"models": {"tried": {"canary": canary}}})


def similar(gateway):
    def match(first, second, tier):
        answer = done(gateway.post(ask(first, "loose"), CHAT, OWNER)).body.decode()
        again, outcome = ask(second, "loose"), f"warmgate; hit; detail={tier}"
        soon(lambda: gateway.post(again, CHAT, CACHED).cache == outcome)
        return item(CHAT, again, CACHED, cache=outcome, text=answer)

    yield match("怎么重置密码？", "请问怎么重置密码呢", "normalized")
    yield match("How do I reset my password?", "How do I reset my pasword?", "fuzzy")
    yield match("How can I cancel my order?", "What is the way to cancel my order?", "semantic")
    wrong = match("Where is the railway station?", "Where is the railway staton?", "fuzzy")["body"]
    report = {"request_id": gateway.post(wrong, CHAT, CACHED).headers["x-warmgate-request-id"]}
    done(gateway.post(report, "/v1/feedback", OWNER))
    yield item(CHAT, wrong, CACHED, 504)


def documents(gateway):
    store = "/v1/vector_stores/" + done(gateway.post({"name": "手册"}, "/v1/vector_stores", OWNER)).json["id"]
    for name, (text, query) in TEXTS.items():
        form = (
            '--b\r\nContent-Disposition: form-data; name="purpose"\r\n\r\nassistants\r\n'
            f'--b\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'
            f"{text}\r\n--b--\r\n"
        )
        headers = OWNER | {"content-type": "multipart/form-data; boundary=b"}
        file = done(gateway.post(form.encode(), "/v1/files", headers)).json
        done(gateway.post({"file_id": file["id"], "attributes": {"year": 2027}}, f"{store}/files", OWNER))
        member = f"{store}/files/{file['id']}"
        soon(lambda member=member: gateway.get(member, OWNER).json["vectors"] == "completed")
        yield item(f"/v1/files/{file['id']}", holds=file | {"status": "processed"})
        yield item(f"/v1/files/{file['id']}/content", text=text)
        yield item(member, holds=gateway.get(member, OWNER).json)
        yield item(f"{member}/content", holds=done(gateway.get(f"{member}/content", OWNER)).json)
        found = {"data": [{"filename": name, "attributes": {"year": 2027}}]}
        yield item(f"{store}/search", {"query": query, "max_num_results": 1}, holds=found)
    by_meaning = {"query": "ship", "max_num_results": 1}
    yield item(f"{store}/search", by_meaning, holds={"data": [{"filename": "ferry.md"}]})
    yield item(store, holds={"name": "手册", "file_counts": {"completed": 2}})
    yield item(store, headers=STRANGER, status=404)


def keys(gateway):
    terms = {"name": "小王", "tenant": "c", "models": ["m"], "rpm": 600, "budget": 5}
    kept, revoked = (done(gateway.post(terms, "/admin/keys", ADMIN)).json for _ in range(2))
    done(gateway.post(None, f"/admin/keys/{revoked['id']}/revoke", ADMIN))
    done(gateway.post(ask("What does tea cost?"), CHAT, bearer(kept["key"])))
    listed = done(gateway.get("/admin/keys", ADMIN)).json
    assert 0.006 in [each["spent"] for each in listed["keys"]]
    yield item("/admin/keys", headers=ADMIN, holds=listed)
    yield item("/v1/models", headers=bearer(kept["key"]), holds={"data": [{"id": "m"}]})
    yield item("/v1/models", headers=bearer(revoked["key"]), status=401)


def usage(gateway):
    for _ in range(2):
        done(gateway.post(ask("Count this."), CHAT, STRANGER))
    path = "/admin/usage?tenant=b&by=day,tenant,key,model"
    report = done(gateway.get(path, ADMIN)).json
    assert [(row["requests"], row["hits"], row["cost"]) for row in report["rows"]] == [(2, 1, 0.006)]
    yield item(path, headers=ADMIN, holds=report)


def audit(gateway):
    """The test checks the chain itself."""
    yield item("/admin/audit", headers=ADMIN, holds={"lost": 0, "error": None})


PARTS = {
    part.__name__: part
    for part in (entries, answers, ids, responses, rollbacks, similar, documents, keys, usage, audit)
}


def keep(name, parts):
    folder, settings, upstream = FOLDERS / name, settings_for(parts), FolderUpstream()
    with closing(upstream), TemporaryDirectory() as scratch:
        gateway = upstream.start_gateway(settings, scratch)
        try:
            items = {part: list(PARTS[part](gateway)) for part in parts}
        finally:
            gateway.stop()
        shutil.copytree(scratch, folder / "data")  # refuses to write over one that is kept
    contents = json.dumps({"settings": settings, "items": items}, ensure_ascii=False, indent=1)
    (folder / "contents.json").write_text(contents + "\n", encoding="utf-8")


if __name__ == "__main__":
    keep(sys.argv[1], sys.argv[2:] or list(PARTS))
