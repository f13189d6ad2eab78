import csv
import json
from xml.etree import ElementTree

import pytest

from tests.support.command import run
from tests.support.needs import need_semantic_extra
from tests.support.similar import CACHED, VARIANTS

PAIRS = [
    *(
        {"a": CACHED[language], "b": text, "same": True, "kind": tier}
        for tier, texts in VARIANTS.items()
        for language, text in texts.items()
    ),
    {"a": "Turn dark mode on", "b": "Turn dark mode off", "same": False, "kind": "opposite"},
    {"a": "Why is my laptop slow?", "b": "Why is my notebook slow?", "same": False, "kind": "synonym"},
]


@pytest.fixture
def pairs(home, embeddings):
    need_semantic_extra()
    config = {
        "upstreams": {"vectors": {"url": embeddings.url, "apis": ["embeddings"]}},
        "models": {"vectors": {"targets": [{"upstream": "vectors"}]}},
        "embedder": {"model": "vectors"},
        "cache": {"similar": {"synonyms": [["laptop", "notebook"]]}},
    }
    (home / "warmgate.yaml").write_text(json.dumps(config))
    (home / "pairs.jsonl").write_text("\n".join(map(json.dumps, PAIRS)))
    return home / "pairs.jsonl"


def test_every_tier_is_scored_alike_from_json_lines_and_csv(pairs, home):
    with (home / "pairs.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([PAIRS[0].keys(), *(each.values() for each in PAIRS)])
    scores, from_csv = (
        json.loads(run("cache", "evaluate", each, "--json").stdout) for each in (pairs, "pairs.csv")
    )
    assert scores == from_csv
    assert {
        name: (each["right"], each["wrong"]) for name, each in (scores["tiers"] | scores["plain"]).items()
    } == {
        "exact": (0, 0),
        "normalized": (2, 1),
        "fuzzy": (4, 1),
        "semantic": (6, 1),
        "cosine 0.8": (6, 2),
        "cosine 0.9": (6, 2),
    }
    assert not (home / "data").exists()


def test_the_report_has_the_wrong_hits_and_a_plot(pairs, home):
    shown = run("cache", "evaluate", pairs, "--plot", "plot.svg")
    assert (shown.returncode, shown.stderr) == (0, "")
    assert "6 pairs are the same, and 2 different" in shown.stdout
    assert "Why is my notebook slow?" in shown.stdout
    assert ElementTree.parse(home / "plot.svg").getroot().tag.endswith("svg")


def test_what_cannot_be_scored_is_named(pairs, embeddings):
    embeddings.script = lambda turn: turn.reply({"error": {"message": "No such model."}}, 404)
    for arguments, cause in (
        ([pairs], "gave no vector"),
        ([pairs, "--model", "absent"], "no model `absent`"),
        (["absent.csv"], "absent.csv"),
    ):
        shown = run("cache", "evaluate", *arguments)
        assert shown.returncode != 0
        assert cause in shown.stderr
        assert "Traceback" not in shown.stderr
