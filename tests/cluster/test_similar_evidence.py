"""Feedback, the judge's rulings, audits and spending hold for the whole cluster."""

import pytest

from tests.cluster.matching import (  # noqa: F401
    OURS,
    THEIRS,
    await_figure,
    await_match,
    feedback,
    matching,
)
from tests.support.calling import ADMIN, eventually
from tests.support.command import run
from tests.support.similar import (
    POLITE,
    QUESTION,
    REWORDED,
    TYPO,
    hit,
    judged,
    peek,
    report,
    say,
    store,
    tier_report,
)

# ruff: noqa: F811


def served_typo(node, headers=OURS):
    reply = say(node, TYPO, headers)
    assert reply.cache == hit("fuzzy")
    return reply


def share_question(nodes, headers=OURS):
    store(nodes[0], QUESTION, headers)
    await_match(nodes, POLITE, "normalized", headers)


def similar_command(node, folder):
    (config := folder / "command.yaml").write_text("admin_key: admin-secret")
    shown = run("cache", "similar", "--url", node.serving.url, "--config", config, "--data-dir", folder)
    assert shown.returncode == 0, shown.stderr
    return shown.stdout


def audited(node, tier="fuzzy"):
    return sum(each["audits"]["audited"] for each in report(node)["tiers"] if each["tier"] == tier)


def test_a_hit_is_reported_on_another_node_by_its_tenant_only(matching):
    nodes = matching.three()
    share_question(nodes)
    share_question(nodes, THEIRS)
    reply = served_typo(nodes[0])
    assert feedback(nodes[1], reply, THEIRS).status == 404
    assert peek(nodes[1], TYPO, OURS) == "fuzzy"
    assert feedback(nodes[1], reply).json["removed"]
    await_match(nodes, TYPO, None)
    await_match(nodes, TYPO, "fuzzy", THEIRS)
    assert feedback(nodes[2], reply, ADMIN, "/admin/cache/feedback").status == 200
    eventually(lambda: [tier_report(node, "fuzzy")["reported_wrong"] for node in nodes] == [1, 1, 1])


def test_a_hit_can_be_reported_after_its_node_has_stopped(matching):
    first, second = matching.node(), matching.node()
    share_question([first, second])
    reply = served_typo(first)
    first.stop()
    assert feedback(second, reply).status == 200
    assert peek(second, TYPO, OURS) is None


def test_any_nodes_folder_brings_a_report_back_after_all_else_is_lost(matching, new_valkey, tmp_path):
    server = new_valkey()
    own = {"valkey": server.url}
    first, second = matching.node(cluster=own), matching.node(cluster=own, data_dir=tmp_path / "kept")
    store(first, QUESTION, OURS)
    assert feedback(first, served_typo(first)).status == 200
    await_figure([second], "reported_matches", 1)
    first.stop()
    second.stop()
    server.restart()
    nodes = [matching.node(cluster=own), matching.node(cluster=own, data_dir=tmp_path / "kept")]
    await_figure(nodes, "reported_matches", 1)
    share_question(nodes)
    assert [peek(node, TYPO, OURS) for node in nodes] == [None, None]


@pytest.mark.parametrize("part", ["rows", "order"])
def test_a_running_node_puts_back_what_valkey_evicts(matching, valkey, cluster, part):
    first = matching.node()
    store(first, QUESTION, OURS)
    feedback(first, served_typo(first))
    (key,) = valkey.client.keys(f"{cluster['name']}:similar:*reports*:{part}")
    valkey.client.delete(key)
    await_figure([matching.node()], "reported_matches", 1)


def test_a_cut_off_node_stops_matching_at_the_bound(matching, valkey, new_cable, tmp_path):
    cable = new_cable(valkey)
    first, lone = matching.node(), matching.node(cluster={"valkey": cable.url, "max_staleness": "60s"})
    share_question([first, lone])
    cable.cut()
    reply = served_typo(first)
    assert feedback(first, reply).status == 200
    assert (feedback(lone, reply).status, peek(lone, TYPO, OURS)) == (503, "fuzzy")
    lone.advance(61)
    store(lone, QUESTION, OURS | {"cache-control": "no-cache"})  # a fresh answer does not make the match safe
    assert peek(lone, TYPO, OURS) is None
    assert report(lone)["cluster"] == {"counts_all_nodes": False, "is_current": False}
    assert "serves no similar hit" in similar_command(lone, tmp_path)
    cable.mend()
    eventually(lambda: report(lone)["cluster"]["is_current"])
    assert report(lone)["reported_matches"] == 1
    share_question([lone], THEIRS)


def test_feedback_given_in_an_outage_holds_at_once_and_spreads_later(matching, valkey, new_cable):
    cable = new_cable(valkey)
    lone, second = matching.node(cluster={"valkey": cable.url}), matching.node()
    share_question([lone, second])
    cable.cut()
    assert feedback(lone, served_typo(lone)).json["removed"]
    unreported = say(lone, POLITE, OURS)
    assert (peek(lone, TYPO, OURS), peek(second, TYPO, OURS)) == (None, "fuzzy")
    cable.mend()
    await_match([second], TYPO, None)
    eventually(lambda: feedback(second, unreported).status == 200)


def test_a_hosts_workers_share_one_file(matching, tmp_path, cluster):
    workers = [matching.node(data_dir=tmp_path / "host", worker=number) for number in range(3)]
    for number, worker in enumerate(workers):
        store(worker, f"How do I reset password number {number}?", OURS)
        reply = say(worker, f"How do I reset pasword number {number}?", OURS)
        assert feedback(workers[number - 1], reply).status == 200
    await_figure(workers, "reported_matches", 3)
    for worker in workers:
        worker.stop()
    elsewhere = {"name": f"{cluster['name']}_b"}
    assert report(matching.node(data_dir=tmp_path / "host", cluster=elsewhere))["reported_matches"] == 3


def test_a_pair_that_the_judge_approves_hits_on_every_node(matching):
    matching.vectors.cosines = {"way": 0.75}
    nodes = matching.three("semantic", judge={}, similar={"audit": 0})
    store(nodes[0], QUESTION, OURS)
    await_figure(nodes, "vectors", 1)
    assert peek(nodes[1], REWORDED, OURS) is None
    eventually(lambda: all(judged(node) == {"approved": 1} for node in nodes))
    nodes.append(matching.node("semantic", judge={}, similar={"audit": 0}))
    for node in nodes:
        await_match([node], REWORDED, "semantic")
        assert say(node, REWORDED, OURS).headers["x-warmgate-judged"] == "true"
    assert len(matching.referee.cases) == 1


def test_a_match_that_one_nodes_audit_finds_wrong_is_served_on_none(matching):
    matching.referee.verdict = "NO"
    first, second = matching.node(judge={}, similar={"audit": "100%"}), matching.node()
    store(first, QUESTION, OURS)
    served_typo(first)
    eventually(lambda: audited(second) == 1)
    await_match([second], POLITE, "normalized")
    await_match([second], TYPO, None)
    assert tier_report(second, "fuzzy")["audits"]["wrong"] == 1


def test_the_nodes_audits_make_one_proof(matching):
    governed = {"judge": {"catches": "100%"}, "similar": {"max_wrong_hits": "20%", "audit": "0.0001%"}}
    nodes = matching.three(**governed)
    store(nodes[0], QUESTION, OURS)
    eventually(lambda: all(peek(node, QUESTION, OURS) for node in nodes))
    await_figure(nodes, "questions", 1)
    for number in range(100):
        assert "fwd=" in say(nodes[number % 3], QUESTION + "?" * (number + 1), OURS).cache
        if number % 30 == 0:  # no queue overflows
            eventually(lambda number=number: audited(nodes[0], "normalized") > number)
    nodes.append(matching.node(**governed))
    for node in nodes:
        eventually(lambda node=node: audited(node, "normalized") == 100)
        assert say(node, POLITE, OURS).cache == hit("normalized")
    assert peek(nodes[0], TYPO, OURS) is None


def test_the_judges_budget_is_the_clusters(matching):
    matching.referee.tokens = 600
    nodes = matching.three(judge={"tokens_per_hour": 3000}, similar={"audit": "100%"})
    store(nodes[0], QUESTION, OURS)
    for number in range(9):
        await_match([nodes[number % 3]], TYPO, "fuzzy")
        judged(nodes[number % 3])
    # One process alone affords four.
    eventually(lambda: all(judged(node) == {"audited": 4, "over_budget": 5} for node in nodes))
    assert len(matching.referee.cases) == 4
    assert len({report(node)["judge"]["tokens_left"] for node in nodes}) == 1


@pytest.mark.parametrize(
    ("rule", "left", "outcome"), [("share", 5000, "audited"), ("refuse", 0, "over_budget")]
)
def test_a_cut_off_node_has_its_share_of_the_budget(matching, valkey, new_cable, rule, left, outcome):
    cable, auditing = new_cable(valkey), {"judge": {"tokens_per_hour": 10_000}, "similar": {"audit": "100%"}}
    other = matching.node(**auditing)
    lone = matching.node(cluster={"valkey": cable.url, "limits_when_cut_off": rule}, **auditing)
    cable.cut()
    eventually(lambda: report(lone)["judge"]["tokens_left"] == left)
    store(lone, QUESTION, OURS)
    served_typo(lone)
    assert judged(lone) == {outcome: 1}
    cable.mend()
    eventually(lambda: judged(other) == {outcome: 1})
    eventually(lambda: report(other)["judge"]["tokens_left"] == report(lone)["judge"]["tokens_left"])
    assert (report(other)["judge"]["tokens_left"] < 10_000) == (rule == "share")


def test_the_report_sums_the_nodes_counts(matching):
    nodes = matching.three()
    store(nodes[0], QUESTION, OURS)
    for node in nodes:
        await_match([node], TYPO, "fuzzy")
    eventually(lambda: [tier_report(node, "fuzzy")["served"]["hits"] for node in nodes] == [3, 3, 3])
    assert report(nodes[1])["cluster"] == {"counts_all_nodes": True, "is_current": True}
