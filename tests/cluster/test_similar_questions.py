"""A question that one node has stored is matched on all."""

from tests.cluster.matching import (  # noqa: F401
    OURS,
    THEIRS,
    await_figure,
    await_match,
    everything_in,
    matching,
)
from tests.support.calling import ADMIN, MISS, eventually
from tests.support.similar import POLITE, QUESTION, REWORDED, TYPO, hit, peek, report, say, store

# ruff: noqa: F811

OTHER, OTHER_TYPO = "Where can I download my invoice?", "Where can I downlaod my invoice?"


def test_every_tier_hits_on_every_node_and_the_question_is_embedded_once(matching, upstream):
    first, second, third = matching.three("semantic")
    answer = store(first, QUESTION, OURS).body
    await_figure((second, third), "vectors", 1)
    late = matching.node("semantic")
    for node in (second, third, late):
        for text, tier in ((POLITE, "normalized"), (TYPO, "fuzzy"), (REWORDED, "semantic")):
            await_match([node], text, tier)
            reply = say(node, text, OURS)
            assert (reply.cache, reply.body) == (hit(tier), answer)
            assert peek(node, text, THEIRS) is None
    assert len(upstream.posts) == 1
    assert sum("way" not in text for text in matching.vectors.texts) == 1


def test_vectors_of_another_embedder_match_nothing(matching):
    first, other = matching.node("semantic"), matching.node("semantic", embedder="newer-vectors")
    store(first, QUESTION, OURS)
    await_figure([other], "vectors", 1)
    await_match([other], TYPO, "fuzzy")
    assert (peek(first, REWORDED, OURS), peek(other, REWORDED, OURS)) == ("semantic", None)


def test_a_node_that_was_cut_off_serves_alone_and_then_exchanges_questions(matching, valkey, new_cable):
    cable = new_cable(valkey)
    first, lone = matching.node(), matching.node(cluster={"valkey": cable.url})
    cable.cut()
    store(first, QUESTION, OURS)
    store(lone, OTHER, OURS)
    assert (peek(lone, OTHER_TYPO, OURS), peek(lone, TYPO, OURS)) == ("fuzzy", None)
    cable.mend()
    await_figure((first, lone), "questions", 2)
    await_match([lone], TYPO, "fuzzy")


def test_a_frozen_valkey_fails_no_call_and_matching_spreads_again(matching, new_valkey):
    server = new_valkey()
    first, second = (matching.node(cluster={"valkey": server.url, "deadline": "1s"}) for _ in range(2))
    server.freeze()
    store(first, QUESTION, OURS)
    assert (peek(first, TYPO, OURS), peek(second, TYPO, OURS)) == ("fuzzy", None)
    server.thaw()
    await_figure([second], "questions", 1)


def test_valkey_and_each_node_keep_only_max_questions(matching):
    first, second = (matching.node(similar={"max_questions": 3}) for _ in range(2))
    for number in range(8):
        store(first, f"How do I reset password number {number}?", OURS)
    await_match([second], "How do I reset pasword number 7?", "fuzzy")
    roomy = matching.node()
    await_figure((first, second, roomy), "questions", 3)


def test_a_question_leaves_valkey_when_its_answer_expires(matching, valkey, cluster):
    first, second = matching.node(), matching.node()
    store(first, OTHER, OURS)
    store(first, QUESTION, OURS | {"x-warmgate-ttl": "3"})
    eventually(lambda: QUESTION in everything_in(valkey, cluster))
    eventually(lambda: QUESTION not in everything_in(valkey, cluster))
    assert OTHER in everything_in(valkey, cluster)
    second.advance(4)
    await_figure([second], "questions", 1)


def test_a_purge_takes_the_text_from_valkey_and_from_every_node(matching, valkey, cluster):
    nodes = matching.three()
    store(nodes[0], QUESTION, OURS)
    store(nodes[1], OTHER, THEIRS)
    await_figure(nodes, "questions", 2)
    assert QUESTION in everything_in(valkey, cluster)
    nodes[2].admin("purge", {"tenant": "ours"})
    assert QUESTION not in everything_in(valkey, cluster)
    await_figure([*nodes, matching.node()], "questions", 1)
    await_match(nodes, OTHER_TYPO, "fuzzy", THEIRS)


def test_a_node_that_matches_only_exactly_still_purges_questions(matching, valkey, cluster):
    first = matching.node()
    store(first, QUESTION, OURS)
    first.stop()
    assert QUESTION in everything_in(valkey, cluster)
    matching.node("exact").admin("purge", {})
    assert QUESTION not in everything_in(valkey, cluster)


def test_a_purge_while_cut_off_covers_valkey_and_what_was_never_sent(matching, valkey, cluster, new_cable):
    cable = new_cable(valkey)
    node = matching.node(cluster={"valkey": cable.url})
    store(node, QUESTION, OURS)
    eventually(lambda: QUESTION in everything_in(valkey, cluster))
    cable.cut()
    store(node, OTHER, OURS)
    assert node.post({}, "/admin/cache/purge", ADMIN).status == 503
    cable.mend()
    eventually(lambda: QUESTION not in everything_in(valkey, cluster))
    store(node, "What is a later question?", OURS)
    eventually(lambda: "later question" in everything_in(valkey, cluster))
    assert OTHER not in everything_in(valkey, cluster)
    assert report(node)["questions"] == 1


def test_a_purge_that_a_node_hears_late_spares_the_questions_stored_since(
    matching, valkey, cluster, new_cable
):
    cable = new_cable(valkey)
    first, late = matching.node(), matching.node(cluster={"valkey": cable.url})
    store(first, QUESTION, OURS)
    await_figure([late], "questions", 1)
    cable.cut()
    first.admin("purge", {})
    store(first, OTHER, OURS)
    eventually(lambda: OTHER in everything_in(valkey, cluster))
    cable.mend()
    await_match([late, matching.node()], OTHER_TYPO, "fuzzy")
    assert report(late)["questions"] == 1


def test_shadow_mode_leaves_no_stepping_stone_on_another_node(matching):
    first, second = (matching.node(similar={"shadow": True}) for _ in range(2))
    store(first, QUESTION, OURS)
    await_figure([second], "questions", 1)
    assert store(second, TYPO, OURS).cache == MISS
    eventually(lambda: [each["held_back"]["hits"] for each in report(first)["tiers"]] == [1])
    await_figure((first, second, matching.node()), "questions", 1)


def test_a_reload_fills_the_new_index_from_valkey(matching):
    first, second = matching.node(), matching.node("exact")
    store(first, QUESTION, OURS)
    for match, text in (("normalized", POLITE), ("fuzzy", TYPO)):
        second.reload(cache=second.settings["cache"] | {"match": match})
        await_match([second], text, match)
