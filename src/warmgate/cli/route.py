"""`warmgate route`."""

import asyncio
import json
import os
import random
import sys
import time
from argparse import Namespace
from typing import Any

import msgspec

from warmgate.access.tenants import tenants_of
from warmgate.app.settings import settle
from warmgate.app.upstreams import Upstreams, tls_contexts
from warmgate.cli.client import NoGatewayError, admin_client, printable
from warmgate.cli.options import config_file, read_config
from warmgate.cli.tables import print_table
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.errors import ApiError, SetupError
from warmgate.core.text_files import read_text_file
from warmgate.core.units import MB
from warmgate.routing.decisions import Decisions
from warmgate.routing.explaining import Question, explain
from warmgate.routing.fleet import Fleet
from warmgate.routing.models import ModelTable
from warmgate.stores.decisions import Weight

_MAX_REQUEST_BYTES = 32 * MB


def run(arguments: Namespace) -> int:
    if arguments.action == "explain":
        result, show = _explanation(arguments), _print_explanation
    elif arguments.action == "status":
        result, show = admin_client(arguments).json("GET", "/admin/routing"), _print_status
    else:
        result, show = {"models": {arguments.model: _change(arguments)}}, _print_status
    if arguments.json:
        print(json.dumps(result, ensure_ascii=False, indent=2))
    else:
        show(result)
    return 0


def _change(arguments: Namespace) -> Any:
    if arguments.action == "weight":
        path, fields = "weight", {"upstream": arguments.upstream, "weight": _weight(arguments.weight)}
    else:
        path, fields = "canary", {"action": arguments.action}
    fields["model"] = arguments.model
    served = admin_client(arguments).json("POST", f"/admin/routing/{path}", fields)
    if warning := served.get("warning"):
        print(printable(warning), file=sys.stderr)
    return served


def _weight(text: str) -> float | None:
    try:
        return None if text == "reset" else msgspec.convert(float(text), Weight)
    except (ValueError, msgspec.ValidationError):
        raise SetupError("A weight is a number from 0 to 1000000, or `reset`.") from None


def _explanation(arguments: Namespace) -> Any:
    path = "chat/completions" if arguments.api == "chat" else arguments.api
    question = Question(msgspec.Raw(_request(arguments)), f"/v1/{path}", arguments.tenant, arguments.session)
    try:
        return admin_client(arguments).json("POST", "/admin/routing/explain", msgspec.json.encode(question))
    except NoGatewayError:
        if arguments.url:
            raise
    print("No gateway is running, so this follows from the configuration alone.", file=sys.stderr)
    config = settle(read_config(arguments), config_file(arguments), os.environ)
    upstreams = Upstreams(config, os.environ, Sweeper(Clock()), tls_contexts(config)).by_name
    fleet = Fleet(random.random, lambda key: None, Decisions(time.time, {}))
    fleet.configure(config, upstreams)
    try:
        models = ModelTable(config, upstreams, fleet)
        return asyncio.run(explain(models, question, tenants_of(config), 0.0, None))
    except ApiError as error:
        raise SetupError(error.message) from None


def _request(arguments: Namespace) -> bytes:
    text = " ".join(arguments.text)
    if bool(text) == bool(arguments.file) or not (arguments.file or arguments.model):
        raise SetupError("Give --model and a text, or a request's body with --file.")
    if arguments.file is None:
        is_chat = arguments.api in ("chat", "messages")
        body = {"messages": [{"role": "user", "content": text}]} if is_chat else {"input": text}
    else:
        try:
            body = msgspec.json.decode(
                read_text_file(arguments.file, _MAX_REQUEST_BYTES), type=dict[str, Any]
            )
        except (msgspec.DecodeError, RecursionError) as error:
            raise SetupError(f"{arguments.file} is not a JSON object: {error}") from None
    body |= {"model": arguments.model} if arguments.model else {}
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def _print_explanation(result: Any) -> None:
    for number, rule in enumerate(result["rules"], 1):
        verdict = "matches" if rule["matched"] else "does not match"
        print(printable(f"Rule {number} ({rule['model']}) {verdict}: {rule['reason']}"))
    canary = ", in its canary's share" if result["canary"] else ""
    print(
        printable(
            f"Model {result['model']}{canary}; tenant {result['tenant']}; about {result['tokens']:,} tokens."
        )
    )
    targets = result["targets"]
    if "pool" in targets[0]:
        heads = ("", "POOL", "STRATEGY", "UPSTREAM", "MODEL", "STATE", "IN FLIGHT", "CACHED TOKENS", "COST")
        fields = ("pool", "strategy", "upstream", "model", "state", "in_flight", "cached_tokens", "cost")
        print_table(
            heads, [["*" * each["chosen"], *(_cell(each[name]) for name in fields)] for each in targets]
        )
    print(printable(_conclusion(targets)))
    if result["context_fallbacks"]:
        print(printable(f"If it does not fit: {', '.join(result['context_fallbacks'])}."))
    if result["shadow"]:
        print(printable(f"A copy may go to {result['shadow']}."))


def _conclusion(targets: list[dict[str, Any]]) -> str:
    chosen = next((each for each in targets if each["chosen"]), None)
    if chosen is None:
        return "No target is ready, so it goes to the one that is due back first."
    where = f"It goes to {chosen['upstream']} as {chosen['model']}{', translated' * chosen['translated']}"
    if len(targets) == 1:
        return f"{where}: that is the only target."
    if chosen["fallback"]:
        return f"{where}: no target before this fallback is ready."
    return f"{where}: it costs the least of those that are ready, and equals take turns."


def _print_status(result: Any) -> None:
    rows, notes = [], []
    for name, model in result["models"].items():
        canary, shadow = model["canary"], model["shadow"]
        for label, pool in ((name, model), (f"{name} (canary)", canary)):
            rows += [[label, *_target_cells(each)] for each in (pool["targets"] if pool else ())]
            notes += _weight_notes(label, pool["targets"] if pool else [])
        if counts := [
            f"{key} {model[key]:,}" for key in ("waiting", "retries", "hedges", "refused") if model[key]
        ]:
            notes.append(f"{name}: {', '.join(counts)}.")
        if canary:
            state = (
                f"is rolled back: {canary['rolled_back']}"
                if canary["rolled_back"]
                else f"takes {canary['share']:.0%}"
            )
            notes.append(f"{name}: the canary {state}.")
            notes.append(f"  Canary: {_recent(canary['recent'])}. Others: {_recent(canary['baseline'])}.")
        if shadow:
            done = f"{_recent(shadow['recent'])}, {shadow['skipped']:,} skipped"
            notes.append(f"{name}: the shadow {shadow['upstream']}: {done}.")
    print_table(("MODEL", "UPSTREAM", "STATE", "IN FLIGHT", "CALLS", "ERRORS", "P95 TO FIRST CONTENT"), rows)
    for note in notes:
        print(printable(note))


def _weight_notes(label: str, targets: list[dict[str, Any]]) -> list[str]:
    return [
        f"{label}: {each['upstream']} has weight {each['weight']:g}, set by an operator."
        for each in targets
        if each.get("weight") != each.get("configured_weight")
    ]


def _target_cells(target: dict[str, Any]) -> list[object]:
    state = target["state"] + (f" for {target['back_in']:.0f} s" if target["back_in"] >= 1 else "")
    return [
        target["upstream"],
        state,
        target["in_flight"],
        target["calls"],
        target["errors"],
        _times(target["p95_seconds"]),
    ]


def _recent(arm: dict[str, Any]) -> str:
    return f"{arm['errors']} of {arm['calls']} calls failed, median {_times(arm['median_seconds'])}"


def _times(by_kind: dict[str, float]) -> str:
    return ", ".join(f"{seconds:.3f} s {kind}" for kind, seconds in by_kind.items()) or "-"


def _cell(value: object) -> object:
    return "-" if value is None else value
