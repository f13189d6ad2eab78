from tests.support.calling import HIT, MISS, eventually
from tests.support.samples import ask, completion


def prewarming(start, upstream, tokens_per_hour):
    upstream.script = lambda turn: turn.reply(
        {**completion(str(upstream.calls)), "usage": {"total_tokens": 100}}
    )
    prewarm = {"tokens_per_hour": tokens_per_hour}
    return start(cache={"ttl": 100, "ttl_jitter": 0, "prewarm": prewarm})


def pass_time(gateway, seconds):
    for _ in range(seconds // 10):
        gateway.advance(10)
    gateway.settle()


def asked(upstream):
    return [turn.json["messages"][0]["content"] for turn in upstream.turns]


def test_a_hot_answer_is_renewed_before_it_expires_and_for_longer(start, upstream):
    gateway = prewarming(start, upstream, 100_000)
    first, *_ = (gateway.post(ask("hot")) for _ in range(200))
    gateway.post(ask("once"))
    pass_time(gateway, 110)
    renewed = gateway.post(ask("hot"))
    assert (renewed.cache, asked(upstream)) == (HIT, ["hot", "once", "hot"])
    assert renewed.body != first.body
    assert 100 < gateway.admin("list")["entries"][0]["expires_in"] <= 400
    assert gateway.admin("stats")["prewarm"] == {"calls": 1, "tokens_left": 99_900}
    assert gateway.post(ask("once")).cache == MISS


def test_spending_stops_at_the_cap_and_goes_to_the_hottest(start, upstream):
    gateway = prewarming(start, upstream, 150)
    for text, times in (("warm", 20), ("hot", 60)):
        for _ in range(times):
            gateway.post(ask(text))
    pass_time(gateway, 600)
    assert eventually(lambda: asked(upstream)[2:]) == ["hot"]


def test_a_purged_request_is_never_sent_again(start, upstream):
    gateway = prewarming(start, upstream, 100_000)
    for _ in range(50):
        gateway.post(ask())
    gateway.admin("purge")
    pass_time(gateway, 120)
    assert upstream.calls == 1


def test_nothing_is_prewarmed_unless_it_is_turned_on(start, upstream):
    gateway = start(cache={"ttl": 100})
    for _ in range(50):
        gateway.post(ask())
    pass_time(gateway, 120)
    assert (upstream.calls, gateway.admin("stats")["prewarm"]) == (1, None)


def test_a_renewal_that_cannot_be_stored_is_charged_and_not_repeated(start, upstream):
    gateway = prewarming(start, upstream, 1000)
    for _ in range(60):
        gateway.post(ask())
    filtered = {**completion(finish="content_filter"), "usage": {"total_tokens": 700}}
    upstream.script = lambda turn: turn.reply(filtered)
    pass_time(gateway, 120)
    assert gateway.admin("stats")["prewarm"] == {"calls": 1, "tokens_left": 300}
