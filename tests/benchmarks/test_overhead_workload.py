"""The overhead benchmark sends and serves what its cases say."""

import json
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import pytest

from benchmarks.overhead import replies
from benchmarks.overhead.calls import SLOT, call_for, new_tag
from benchmarks.overhead.cases import CASES, Caching, Case
from benchmarks.overhead.processes import child_environment


@pytest.mark.parametrize(
    "case", [case for case in CASES if not (case.conversations or case.schema)], ids=lambda case: case.name
)
def test_a_body_is_compact_utf8_of_the_named_size(case: Case) -> None:
    body = call_for(case, "minimal").body
    document = json.loads(body)
    assert abs(len(body) - case.body_bytes) <= 100
    assert body == json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
    assert not body.isascii()
    assert (document["temperature"] > 0) == (case.caching is Caching.BYPASS)
    assert (SLOT in body) == (case.caching is Caching.STORE)


@pytest.mark.parametrize("case", [case for case in CASES if case.conversations], ids=lambda case: case.name)
def test_conversations_grow_around_the_named_size(case: Case) -> None:
    call = call_for(case, "minimal")
    assert fmean(map(len, call.bodies)) == pytest.approx(case.body_bytes, rel=0.1)
    for script in call.scripts:
        for earlier, later in pairwise(json.loads(body)["messages"] for body in script):
            assert later[: len(earlier)] == earlier != later
            assert SLOT.decode() in earlier[1]["content"]


def test_unique_bodies_differ_only_in_the_last_message() -> None:
    call, tag = call_for(Case("miss", Caching.STORE), "sdk"), new_tag()
    bodies = [call.numbered(tag, serial).body for serial in (1, 2)]
    first, second = (json.loads(body)["messages"] for body in bodies)
    assert first[:-1] == second[:-1]
    assert first[-1] != second[-1]
    assert {len(body) for body in bodies} == {len(call.body)}


def test_replies_vary_and_are_about_a_kilobyte() -> None:
    bodies = [replies.chat_completion(n).partition(b"\r\n\r\n")[2] for n in range(replies.VARIANTS)]
    assert len({json.loads(body)["choices"][0]["message"]["content"] for body in bodies}) == len(bodies)
    assert all(900 < len(body) < 1300 for body in bodies)


def test_children_inherit_no_keys_or_proxies(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
    monkeypatch.setenv("HTTPS_PROXY", "unused")
    assert set(child_environment(tmp_path, {})) == {"PATH", "HOME", "LANG"}
