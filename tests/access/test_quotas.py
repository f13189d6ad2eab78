import random
import sqlite3
from contextlib import closing

import anthropic
import openai
import pytest

from tests.support.calling import ADMIN, HIT, bearer, eventually, request_bytes
from tests.support.samples import ask
from warmgate.access.accounts import Accounts
from warmgate.access.callers import Allowance
from warmgate.core.clock import Clock
from warmgate.core.config.access import Quota
from warmgate.core.errors import ApiError, SetupError
from warmgate.core.records import Tokens
from warmgate.core.units import DAY
from warmgate.dialects.prices import Price
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.spending import SpendingLedger

pytestmark = pytest.mark.usefixtures("priced")

# The gateway's clock starts on 15 January 2027, at 08:00 UTC.
TO_MIDNIGHT = 16 * 3600


def call(gateway, text="Hello", key="a", **fields):
    return gateway.post(ask(text, **{"max_tokens": 100, **fields}), headers=bearer(key))


def spent(gateway):
    return gateway.get("/admin/keys", ADMIN).json["keys"][0]["spent"]


def test_allowed_models_hold_for_hits_and_lists(start):
    gateway = start(keys=[{"key": "a", "tenant": "t"}, {"key": "b", "tenant": "t", "models": ["fr*"]}])
    assert [call(gateway).cache for _ in range(3)][-1] == HIT
    refused = call(gateway, key="b")
    assert (refused.status, refused.json["error"]["code"]) == (403, "model_not_allowed")
    assert call(gateway, key="b", model="free").status == 200
    assert [each["id"] for each in gateway.get("/v1/models", bearer("b")).json["data"]] == ["free"]
    assert gateway.get("/v1/models/m", bearer("b")).status == 403


def test_a_key_cannot_have_more_models_than_its_tenant(start):
    gateway = start(
        keys=[{"key": "a", "tenant": "t", "models": ["m", "free"]}], tenants={"t": {"models": "m"}}
    )
    assert call(gateway).status == 200
    assert call(gateway, model="free").message.endswith("It may use: m.")


@pytest.mark.parametrize("owner", ["key", "tenant"])
def test_expiry_holds_on_a_kept_connection(start, owner):
    ends = {"expires": "2027-01-15T17:00+08:00"}
    key, tenant = (ends, {}) if owner == "key" else ({}, ends)
    gateway = start(keys=[{"key": "a", "tenant": "t", **key}], tenants={"t": tenant})
    request = request_bytes(ask(), extra="Authorization: Bearer a\r\n")
    gateway.advance(3599)
    wire = gateway.wire()
    assert [wire.send(request).reply()[0] for _ in range(3)] == [200] * 3
    gateway.advance(1)
    status, _, body = wire.send(request).reply()
    assert (status, b"has expired" in body) == (401, True)


def test_a_tenants_keys_share_its_rate_and_a_refusal_uses_none(start):
    keys = [{"key": "a", "tenant": "t", "rpm": 1}, {"key": "b", "tenant": "t"}, {"key": "c"}]
    gateway = start(keys=keys, tenants={"t": {"rpm": 3, "tpm": 6000}})
    assert [call(gateway, key=key).status for key in "aaabbc"] == [200, 429, 429, 200, 200, 200]
    refused = call(gateway, key="b")
    assert refused.message == "The tenant `t` may make 3 requests a minute."
    assert {name: value for name, value in refused.headers.items() if "rate" in name or "retry" in name} == {
        "retry-after": "20",
        "x-ratelimit-limit-requests": "3",
        "x-ratelimit-remaining-requests": "0",
        "x-ratelimit-reset-requests": "60s",
        "x-ratelimit-limit-tokens": "6000",
        "x-ratelimit-remaining-tokens": "5890",
        "x-ratelimit-reset-tokens": "2s",
    }
    gateway.advance(20)
    assert [call(gateway, key="b").status for _ in range(2)] == [200, 429]


def test_a_tenants_concurrency_is_shared(start, upstream, answer):
    gateway = start(keys=[{"key": key, "tenant": "t"} for key in "ab"], tenants={"t": {"concurrency": 1}})
    upstream.hold()
    first, turn = gateway.begin(ask(), headers=bearer("a")), upstream.next_turn()
    assert call(gateway, key="b").status == 429
    turn.reply(answer)
    assert first.status == 200
    assert call(gateway, key="b", model="nonesuch").status == 404


def test_tokens_a_minute_count_what_was_used(start):
    gateway = start(keys=[{"key": "a", "tpm": 300}])
    assert [call(gateway, str(at)).status for at in range(2)] == [200, 200]
    refused = call(gateway, "third")
    assert (refused.status, refused.headers["x-ratelimit-remaining-tokens"]) == (429, "80")
    gateway.advance(int(refused.headers["retry-after"]))
    assert call(gateway, "third").status == 200


def test_a_huge_max_tokens_is_served_and_locks_nobody_out(start):
    gateway = start(keys=[{"key": "a", "tpm": 1000, "budget": 1}])
    assert call(gateway, max_tokens=10**15).status == 200
    assert call(gateway, "next").status == 200


def test_a_spent_budget_refuses_misses_but_serves_what_is_free(start):
    gateway = start(keys=[{"key": "a", "budget": "$0.30", "budget_per": "day"}])
    assert [call(gateway, str(at)).status for at in range(4)] == [200, 200, 200, 429]
    refused = call(gateway, "more")
    assert refused.json["error"]["code"] == "budget_exceeded"
    assert refused.headers["retry-after"] == str(TO_MIDNIGHT)
    assert call(gateway, "0").cache == HIT
    assert call(gateway, model="free").status == 200
    assert spent(gateway) == 0.3
    gateway.advance(TO_MIDNIGHT)
    assert (call(gateway, "more").status, spent(gateway)) == (200, 0.1)


def test_the_official_sdks_see_a_rate_limit_and_do_not_retry(start):
    gateway = start(keys=[{"key": "a", "budget": 0}])
    with (
        openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="a") as client,
        pytest.raises(openai.RateLimitError, match="renewed on 2027-02-01") as raised,
    ):
        client.chat.completions.create(**ask())
    assert raised.value.response.request.headers["x-stainless-retry-count"] == "0"
    with (
        anthropic.Anthropic(base_url=gateway.url, api_key="a") as client,
        pytest.raises(anthropic.RateLimitError),
    ):
        client.messages.create(**ask(max_tokens=5))


def test_a_tenants_budget_survives_reloads_and_restarts_until_the_month_ends(start):
    sections = {"keys": [{"key": key, "tenant": "t"} for key in "ab"], "tenants": {"t": {"budget": 0.2}}}
    gateway = start(**sections)
    assert call(gateway, "1").status == 200
    gateway.advance(DAY)
    assert gateway.reload().status == 200
    assert [call(gateway, text, "b").status for text in "23"] == [200, 429]
    gateway.stop()
    gateway = start({"now": 16 * DAY}, **sections)
    assert call(gateway, "3").status == 429
    gateway.advance(TO_MIDNIGHT)
    assert call(gateway, "3").status == 200
    gateway.stop()
    assert start({"now": 17 * DAY}, **sections).get("/admin/keys", ADMIN).json["tenants"][0]["spent"] == 0.1


def test_a_gateway_without_keys_can_have_a_budget(start):
    gateway = start(tenants={"default": {"budget": 0.1}})
    assert [gateway.post(ask(text)).status for text in "12"] == [200, 429]


@pytest.mark.parametrize(
    ("calls", "budget", "max_tokens", "admitted"),
    [(50, 0.1, 100, 1), (50, 0.15, 100, 1), (50, 0.1, None, 1), (500, 2.05, 100, 20), (500, 2.05, None, 5)],
)
def test_calls_at_once_cannot_overspend(start, upstream, answer, calls, budget, max_tokens, admitted):
    gateway = start(keys=[{"key": "a", "budget": budget}], budgets={"assumed_output": 400})
    upstream.hold()
    fields = {} if max_tokens is None else {"max_tokens": max_tokens}
    replies = [gateway.begin(ask(str(at), **fields), headers=bearer("a")) for at in range(calls)]
    assert replies[-1].json["error"]["code"] == "budget_reserved"
    gateway.settle()
    for _ in range(admitted):
        upstream.next_turn().reply(answer)
    assert sorted(reply.status for reply in replies) == [200] * admitted + [429] * (calls - admitted)
    assert spent(gateway) == pytest.approx(admitted / 10)


def test_a_failed_call_gives_its_reservation_back(start, upstream, answer):
    gateway = start(keys=[{"key": "a", "budget": 0.1}])
    upstream.script = lambda turn: turn.reply({"error": {"message": "No."}}, 400)
    assert [call(gateway, str(at)).status for at in range(3)] == [400] * 3
    assert spent(gateway) == 0


@pytest.mark.parametrize("seed", range(20))
def test_no_order_of_calls_overspends_by_more_than_one(seed, tmp_path):
    chance, clock = random.Random(seed), Clock(lambda: 0.0, lambda: 1.8e9)
    accounts, price = Accounts(SpendingLedger(DataFolder(tmp_path)), clock), Price(0.001, 0.002)
    meters = [accounts.of_key(name, Quota(budget=chance.uniform(1, 30))) for name in "abc"]
    shared = accounts.of_tenant("t", Quota(budget=chance.uniform(1, 60)))
    allowances, under_way = [Allowance("", [each, shared], 100, clock) for each in meters], []
    for step in range(4000):
        if under_way and (step >= 3000 or chance.random() < 0.4):
            reservation, tokens = under_way.pop(chance.randrange(len(under_way)))
            reservation.settle(tokens, price.cost(tokens))
            reservation.settle(tokens, price.cost(tokens))
        elif step < 3000:
            read, most = chance.randint(1, 200), chance.randint(1, 400)
            try:
                reservation = chance.choice(allowances).reserve([price], read, most, 1)
            except ApiError:
                continue
            under_way.append((reservation, Tokens(input=read, output=chance.randint(0, most))))
    for meter in (*meters, shared):
        assert (meter.reserved, meter.reservations) == (0, 0)
        assert meter.spent <= meter.budget + price.most(200, 400)
    assert shared.spent == pytest.approx(sum(each.spent for each in meters))
    assert shared.spent >= shared.budget or all(each.spent >= each.budget for each in meters)


def test_a_budget_needs_a_price_for_every_model_that_may_answer(start, settings):
    target = {"targets": [{"upstream": "main"}]}
    models = settings["models"] | {"odd": target}
    with pytest.raises(SetupError, match=r"keys\[0\].budget: `odd` may be answered by `odd`"):
        start(models=models, keys=[{"key": "a", "budget": 1}])
    with pytest.raises(SetupError, match=r"tenants.t.budget: `m` may be answered by `odd`"):
        start(
            models=models | {"m": target | {"fallbacks": "odd"}}, tenants={"t": {"budget": 1, "models": "m"}}
        )
    assert call(start(models=models, keys=[{"key": "a", "budget": 1, "models": "m"}])).status == 200


def test_an_unpriced_name_under_a_pattern_is_refused_when_called(start, upstream):
    gateway = start(models={"*": {"targets": [{"upstream": "main"}]}}, keys=[{"key": "a", "budget": 1}])
    refused = call(gateway, model="odd")
    assert (refused.status, refused.json["error"]["code"], upstream.posts) == (403, "model_has_no_price", [])
    assert call(gateway).status == 200


def test_listed_prices_are_there_for_the_first_call(start, upstream):
    gateway = start(
        upstreams={"main": {"provider": "openai", "url": upstream.url}},
        models={"m": {"targets": [{"upstream": "main", "model": "gpt-4o"}]}},
        keys=[{"key": "a", "budget": 1}],
        prices={},
    )
    assert call(gateway).status == 200
    assert 0 < spent(gateway) < 0.01


@pytest.mark.parametrize(
    ("terms", "complaint"),
    [
        ({"budget": "nan"}, "not an amount"),
        ({"budget": -1}, "not an amount"),
        ({"budget_per": "week"}, "not one of: day, month"),
        ({"expires": "soon"}, "not a date"),
        ({"models": "fre"}, "did you mean `free`"),
        ({"models": "*-mini"}, "only at the end"),
    ],
)
def test_bad_terms_are_named(start, terms, complaint):
    with pytest.raises(SetupError, match=complaint):
        start(keys=[{"key": "a", **terms}])


def test_spending_that_the_disk_refused_is_written_later(start, settings, caplog):
    gateway, path = start(keys=[{"key": "a", "budget": 1}]), settings["data_dir"] / "spending.sqlite"
    path.mkdir()
    call(gateway)
    eventually(lambda: "only until a restart" in caplog.text)
    path.rmdir()
    call(gateway, "again")
    gateway.stop()
    assert spent(start(keys=[{"key": "a", "budget": 1}])) == 0.2


@pytest.mark.parametrize("name", ["spending.sqlite", "keys.sqlite"])
def test_a_newer_or_damaged_file_stops_the_start(start, settings, name):
    settings["data_dir"].mkdir()
    with closing(sqlite3.connect(path := settings["data_dir"] / name)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(SetupError, match="has format 2"):
        start()
    path.write_text("This is no database. " * 20)
    with pytest.raises(SetupError, match=name):
        start()
