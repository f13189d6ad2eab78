"""The scores of `warmgate cache evaluate`, for a person or as JSON."""

import json

from warmgate.cli.tables import print_table
from warmgate.similar.bounds import CONFIDENCE
from warmgate.similar.evaluation.plots import text_plot
from warmgate.similar.evaluation.scores import Scores, Tally

_WRONG_HITS_SHOWN = 10
_KINDS_SHOWN = 50
_CHARACTERS_SHOWN = 60


def print_scores(scores: Scores, threshold: float | None) -> None:
    whole = scores.tiers["exact"]
    print(f"{whole.same:,} pairs are the same, and {whole.different:,} different.", end=" ")
    print("Each tier includes those before it.\n")
    names = {"semantic": f"semantic at {threshold}"} | {name: f"plain {name}" for name in scores.plain}
    rows = [
        (names.get(name, name), f"{each.served:,}", *map(_percent, _shares(each).values()))
        for name, each in (scores.tiers | scores.plain).items()
    ]
    bound = f"AT MOST ({CONFIDENCE:.0%} SURE)"
    print_table(("TIER", "SERVED", "RECALL", "WRONG HITS", bound, "DIFFERENT SERVED"), rows)
    if scores.by_kind:
        print("\nPairs served, by kind:")
        kinds = [
            (
                kind or "-",
                tiers["exact"].same,
                tiers["exact"].different,
                *(each.served for each in tiers.values()),
            )
            for kind, tiers in list(scores.by_kind.items())[:_KINDS_SHOWN]
        ]
        print_table(("KIND", "SAME", "DIFFERENT", *map(str.upper, scores.tiers)), kinds)
    print(f"\n{text_plot(scores)}")
    if scores.wrong_hits:
        shown = scores.wrong_hits[:_WRONG_HITS_SHOWN]
        print(f"\n{len(shown)} of the {len(scores.wrong_hits):,} wrong hits; --json lists all:")
        wrong = [(hit.tier, _shortened(hit.pair.a), _shortened(hit.pair.b)) for hit in shown]
        print_table(("TIER", "CACHED", "ASKED"), wrong)


def print_json(scores: Scores, threshold: float | None) -> None:
    report = {
        "threshold": threshold,
        "tiers": {name: _figures(each) for name, each in scores.tiers.items()},
        "plain": {name: _figures(each) for name, each in scores.plain.items()},
        "kinds": {
            kind or "": {name: _figures(each) for name, each in tiers.items()}
            for kind, tiers in scores.by_kind.items()
        },
        "wrong_hits": [
            {"tier": hit.tier, "cosine": hit.cosine, "a": hit.pair.a, "b": hit.pair.b}
            for hit in scores.wrong_hits
        ],
    }
    print(json.dumps(report, ensure_ascii=False, indent=2))


def _shares(tally: Tally) -> dict[str, float | None]:
    return {
        "recall": tally.recall,
        "wrong_share": tally.wrong_share,
        "wrong_bound": tally.wrong_bound,
        "different_served": tally.different_served,
    }


def _figures(tally: Tally) -> dict[str, float | None]:
    counts = {"same": tally.same, "different": tally.different, "right": tally.right, "wrong": tally.wrong}
    return {**counts, **_shares(tally)}


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[: _CHARACTERS_SHOWN - 3]}..."
