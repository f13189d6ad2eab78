"""Data folders that earlier releases wrote still open, with everything in them. See keep_folder.py."""

import json
import shutil
from contextlib import closing

import pytest

from tests.release.folder_upstream import FolderUpstream
from tests.release.keep_folder import FOLDERS, TEXTS
from tests.support.calling import eventually
from tests.support.command import run
from tests.support.needs import missing, need_semantic_extra
from tests.support.samples import EMBEDDINGS
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra


def part_of(found, expected):
    """`found`, without the fields that a later release has added."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: part_of(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        return list(map(part_of, found, expected))
    return found


def check(gateway, item):
    def send():
        method = "GET" if item["body"] is None else "POST"
        return gateway.post(item["body"], item["path"], item["headers"], method)

    if "cache" in item:
        # The index of similar questions is read while calls are served.
        eventually(lambda: send().cache == item["cache"])
    reply = send()

    def has_its_vectors():
        nonlocal reply
        reply = send()
        return reply.json["vectors"] != "in_progress"

    if "vectors" in item.get("holds", ()):
        eventually(has_its_vectors)  # an earlier parser's index is made anew, and takes them over
    assert reply.status == item["status"], (item, reply.body)
    if "text" in item:
        assert reply.body.decode() == item["text"]
    if "holds" in item:
        assert part_of(reply.json, item["holds"]) == item["holds"]


@pytest.mark.parametrize("name", sorted(each.parent.name for each in FOLDERS.glob("*/contents.json")))
def test_every_item_is_whole(name, tmp_path, cleanup):
    contents = json.loads((FOLDERS / name / "contents.json").read_text(encoding="utf-8"))
    settings, items = contents["settings"], contents["items"]
    if "embedder" in settings:
        need_semantic_extra()
    if "documents" in items and not has_extra():
        missing(MISSING_EXTRA)
    folder = shutil.copytree(FOLDERS / name / "data", tmp_path / "data")
    upstream = cleanup.enter_context(closing(FolderUpstream()))

    for _ in range(2):  # the second time, as this release has left it
        gateway = upstream.start_gateway(settings, folder)
        cleanup.callback(gateway.stop)
        for part in items.values():
            for item in part:
                check(gateway, item)
        gateway.stop()

    assert {turn.target for turn in upstream.posts} <= {EMBEDDINGS}
    passages = [text.rpartition("\n")[2] for text, _ in TEXTS.values()]
    assert [text for text in upstream.embedded if any(each in text for each in passages)] == []
    if "audit" in items:
        (kept,) = (FOLDERS / name / "data/audit").glob("*.jsonl")
        last = json.loads(kept.read_bytes().splitlines()[-1])
        verified = run("audit", "verify", folder / "audit", "--expect", f"{last['seq']}:{last['hash']}")
        assert verified.returncode == 0, verified.stdout + verified.stderr
