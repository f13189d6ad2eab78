"""The index of questions through eviction, purges, reloads and restarts."""

import sqlite3
from contextlib import closing

import pytest

from tests.support import samples
from tests.support.calling import bearer, eventually
from tests.support.similar import CACHED, POLITE, QUESTION, REWORDED, TYPO, VARIANTS, peek, report, say, store
from warmgate.core.errors import SetupError

ALL, NONE = list(VARIANTS), [None] * 3


def served(gateway, headers=None, **fields):
    return [peek(gateway, text, headers, **fields) for text in (POLITE, TYPO, REWORDED)]


def questions(gateway):
    return report(gateway)["questions"]


def on_disk(settings):
    return b"".join(path.read_bytes() for path in settings["data_dir"].glob("similar.sqlite*"))


def test_a_restart_keeps_every_tier_and_embeds_nothing_again(matching, vectors):
    gateway = matching()
    answer = store(gateway, QUESTION).body
    gateway.stop()
    vectors.texts.clear()
    gateway = matching()
    gateway.advance(1)
    assert vectors.texts == []
    assert served(gateway) == ALL
    assert say(gateway, REWORDED).body == answer


def test_without_persist_no_question_is_written(matching, settings):
    gateway = matching("fuzzy", cache={"persist": False})
    store(gateway, QUESTION)
    assert peek(gateway, TYPO) == "fuzzy"
    gateway.stop()
    assert b"password" not in on_disk(settings)
    assert questions(matching("fuzzy", cache={"persist": False})) == 0


def test_exact_matching_makes_no_file(matching, settings):
    gateway = matching("exact")
    store(gateway, QUESTION)
    gateway.admin("purge")
    assert not report(gateway)["on"]
    assert on_disk(settings) == b""


def test_each_kind_of_purge_takes_its_questions_and_no_others(matching, settings):
    settings["keys"] = [{"key": f"key-of-{name}", "tenant": name} for name in ("ours", "theirs")]
    gateway, ours, theirs = matching(), bearer("key-of-ours"), bearer("key-of-theirs")
    store(gateway, QUESTION, theirs, model="other")
    for selection in (
        {"tenant": "ours"},
        {"model": "m"},
        {"prefix": samples.ask(QUESTION)["messages"]},
        None,
    ):
        key = store(gateway, QUESTION, ours).headers["x-warmgate-cache-key"]
        assert served(gateway, ours) == ALL
        gateway.admin("purge", {"model": "m"} | selection if selection else {"key": key})
        assert served(gateway, ours) == NONE
        assert questions(gateway) == 1
    gateway.stop()
    gateway = matching()
    assert (served(gateway, ours), served(gateway, theirs, model="other")) == (NONE, ALL)


@pytest.mark.parametrize("match", ["fuzzy", "exact"])
def test_a_purge_overwrites_the_text(matching, settings, match):
    gateway = matching("fuzzy")
    store(gateway, QUESTION)
    gateway.stop()
    assert b"password" in on_disk(settings)
    gateway = matching(match)
    peek(gateway, TYPO)
    gateway.admin("purge")
    assert b"password" not in on_disk(settings)
    assert report(gateway, recent=10)["recent"] == []


def test_a_call_under_way_during_a_purge_leaves_no_question(matching, upstream):
    gateway = matching("fuzzy")
    upstream.hold(is_alive=True)
    reply = gateway.begin(samples.ask(QUESTION))
    turn = upstream.next_turn()
    gateway.admin("purge")
    turn.reply(samples.completion())
    assert reply.json["choices"]
    assert (questions(gateway), peek(gateway, TYPO)) == (0, None)


def test_a_purge_while_the_embedder_works_makes_a_miss(matching, embeddings, vectors):
    gateway = matching()
    store(gateway, QUESTION)
    embeddings.hold(is_alive=True)
    reply = gateway.begin(samples.ask(REWORDED), headers={"cache-control": "only-if-cached"})
    turn = embeddings.next_turn()
    gateway.admin("purge")
    vectors(turn)
    assert reply.status == 504


def test_a_question_leaves_when_its_answer_expires(matching, settings):
    gateway = matching(cache={"ttl": 100, "stale_if_error": 0})
    store(gateway, QUESTION)
    gateway.advance(101)
    assert (served(gateway), questions(gateway)) == (NONE, 0)
    gateway.stop()
    assert b"password" not in on_disk(settings)


@pytest.mark.parametrize("persist", [False, True])
def test_a_question_stays_as_long_as_some_tier_holds_its_answer(matching, upstream, persist):
    gateway = matching("fuzzy", cache={"persist": persist, "compress": False})
    upstream.script = lambda turn: turn.reply(samples.completion("x" * 400_000))
    asked = [f"How do I reset password {at}?" for at in range(60)]
    for text in asked:
        say(gateway, text)
        if persist:
            gateway.advance(0)  # the disk keeps up
    gateway.advance(0)
    exact = [peek(gateway, text) is not None for text in asked]
    assert all(exact) == persist
    assert [peek(gateway, text.replace("password", "pasword")) == "fuzzy" for text in asked] == exact
    assert questions(gateway) == sum(exact)


def test_the_least_recently_used_question_makes_room(matching):
    gateway = matching(max_questions=2)
    store(gateway, QUESTION)
    store(gateway, CACHED["zh"])
    assert served(gateway) == ALL
    store(gateway, "Where is the station?")
    assert (served(gateway), questions(gateway)) == (ALL, 2)
    assert [peek(gateway, each["zh"]) for each in (CACHED, *VARIANTS.values())] == ["exact", *NONE]


def test_a_reload_applies_new_rules_to_earlier_questions(matching):
    gateway = matching("normalized")
    store(gateway, "Why is my laptop slow?")
    cache = gateway.settings["cache"] | {"match": "fuzzy", "similar": {"synonyms": [["laptop", "notebook"]]}}
    assert gateway.reload(cache=cache).status == 200
    eventually(lambda: peek(gateway, "Why is my notebook slow?") == "normalized")
    assert peek(gateway, "Why is my lapptop slow?") == "fuzzy"
    assert gateway.reload(cache=cache | {"match": "exact"}).status == 200
    assert peek(gateway, "Why is my notebook slow?") is None


def test_vectors_of_another_embedder_are_not_compared(matching):
    gateway = matching()
    store(gateway, QUESTION)
    models = gateway.settings["models"] | {"vectors": {"targets": [{"upstream": "vectors", "model": "new"}]}}
    assert gateway.reload(models=models).status == 200
    assert served(gateway) == ["normalized", "fuzzy", None]


def test_a_file_from_a_newer_version_is_refused(matching, settings):
    matching("normalized").stop()
    with closing(sqlite3.connect(settings["data_dir"] / "similar.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(SetupError, match=r"similar\.sqlite"):
        matching("normalized")


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"match": "fuzzy", "max_wrong_hits": "1%"}, "needs `cache.judge`"),
        ({"match": "fuzzy", "max_wrong_hits": "1%", "audit": 0, "judge": {}}, "needs `audit`"),
        ({"match": "fuzzy", "judge": {"model": "refere"}}, "referee"),
        ({"match": "fuzzy", "judge": {"model": "vectors"}}, "no chat model"),
        ({"match": "fuzzy", "synonyms": [["laptop"]]}, "two or more"),
        ({"match": "exact", "shadow": True}, "nothing to try"),
        ({"embedder": {"model": "referee"}}, "embeddings API"),
    ],
)
def test_settings_that_cannot_work_are_refused(matching, given, named):
    with pytest.raises(SetupError, match=named):
        matching(**given)
