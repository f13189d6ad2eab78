"""`warmgate cache similar`."""

import json
from argparse import Namespace
from typing import Any

from warmgate.cli.client import Client, printable
from warmgate.cli.tables import print_table

_HEADS = (
    "MODEL",
    "TIER",
    "STATE",
    "SERVED",
    "SAVED",
    "HELD BACK",
    "WOULD SAVE",
    "AUDITED",
    "WRONG",
    "REPORTED",
)


def show_similar(client: Client, arguments: Namespace) -> int:
    report = client.json("POST", "/admin/cache/similar", {"recent": arguments.recent})
    if arguments.json:
        print(json.dumps(report, ensure_ascii=False, indent=2))
    elif not report["on"]:
        print("Only exact repeats are matched. To try more, set `cache.match` and `cache.similar.shadow`.")
    else:
        _print_report(report)
    return 0


def _print_report(report: dict[str, Any]) -> None:
    if cluster := report.get("cluster"):
        _print_cluster(cluster)
    print(f"Questions  {report['questions']:,} indexed, {report['lookups']:,} looked up")
    for title, counts in (("Left out", report["skipped"]), ("Stopped by", report["stopped_by"])):
        if counts:
            print(f"{title:<10} {_counts(counts)}")
    if embedder := report["embedder"]:
        print(
            f"Embedder   {printable(embedder['model'])}:"
            f" {embedder['late']:,} late, {embedder['failed']:,} failed"
        )
    if judge := report["judge"]:
        done = _counts(judge["outcomes"]) or "no call yet"
        print(
            f"Judge      {printable(judge['model'])}: {done}; {judge['tokens_left']:,} tokens left this hour"
        )
    else:
        print("Judge      none, so the share of wrong hits is not measured")
    print()
    if report["tiers"]:
        print_table(_HEADS, [_row(each) for each in report["tiers"]])
    else:
        print("No question has matched another yet.")
    if report["recent"]:
        print()
        rows = [
            (
                each["request_id"] or "held back",
                each["tier"],
                f"{each['score']:.3f}",
                each["cached"],
                each["asked"],
            )
            for each in report["recent"]
        ]
        print_table(("REQUEST", "TIER", "SCORE", "CACHED", "ASKED"), rows)


def _print_cluster(cluster: dict[str, Any]) -> None:
    scope = "all nodes" if cluster["counts_all_nodes"] else "this node only, since Valkey cannot be reached"
    print(f"Cluster    counts are of {scope}")
    if not cluster["is_current"]:
        print("           this node serves no similar hit until it has read the others' feedback")


def _row(tier: dict[str, Any]) -> tuple[str, ...]:
    audits, state = tier["audits"], tier["state"]
    wrong = "unknown"
    if audits["audited"]:
        wrong = f"{audits['share']:.1%} (at most {audits['bound']:.1%})"
    return (
        tier["model"],
        tier["tier"],
        f"serving from {tier['threshold']:.3f}" if state == "tightened" else state,
        *_savings(tier["served"]),
        *_savings(tier["held_back"]),
        f"{audits['audited']:,}",
        wrong,
        f"{tier['reported_wrong']:,}",
    )


def _savings(savings: dict[str, Any]) -> tuple[str, str]:
    saved = f"{savings['tokens']:,} tokens, {savings['seconds']:,.1f} s"
    return f"{savings['hits']:,}", saved if savings["hits"] else "-"


def _counts(counts: dict[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda each: -each[1])
    return "; ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in ranked)
