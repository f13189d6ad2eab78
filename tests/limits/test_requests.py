"""What a caller sends, at each limit and one past it."""

import gzip
import json

from tests.access.test_tokens import ISSUER, Signer
from tests.limits.edges import KB, MB, served_up_to, taken_up_to
from tests.support.calling import ADMIN, bearer, request_bytes
from tests.support.samples import MESSAGES, RESPONSES, ask
from warmgate.access import issuer
from warmgate.core.errors import ApiError, SetupError
from warmgate.stores import response_store


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def padded(size, make):
    return make("x" * (size - len(compact(make("")))))


def translating(start, upstream):
    return start(upstreams={"main": {"url": upstream.url, "apis": ["chat"]}})


def test_head(gateway):
    def status(size):
        return gateway.wire().send(request_bytes(ask(), extra=f"X: {'a' * size}\r\n")).reply()[0]

    assert (status(64 * KB - 100), status(64 * KB)) == (200, 431)


def test_unpacked_body(start):
    gateway = start(limits={"body": "1MB"})

    def send(size):
        return gateway.post(gzip.compress(compact(padded(size, ask))), headers={"content-encoding": "gzip"})

    served_up_to(MB, send, 413, "limits.body")


def test_nesting(gateway):
    def send(depth, text=b""):
        return gateway.post(
            b'{"model":"m","y":"%b","x":%b}' % (text, b"[" * (depth - 1) + b"]" * (depth - 1))
        )

    served_up_to(256, send, 400, "256 levels")
    assert send(500, b"x" * 64 * KB).status == 200
    assert "nested" in send(200_000).message


def test_fields(gateway):
    def send(count):
        return gateway.post(ask(**{f"f{number}": 1 for number in range(count - 2)}))

    served_up_to(256, send, 400, "256 top-level fields")


def test_objects(gateway):
    served_up_to(100_000, lambda count: gateway.post(ask(tools=[{}] * count)), 400, "100,000 objects")


def test_ids(gateway):
    def name(*ids):
        items = [{"type": "item_reference", "id": each} for each in ids]
        return gateway.post({"model": "m", "input": items}, RESPONSES)

    served_up_to(10_000, lambda count: name(*(f"msg_{n}" for n in range(count))), 400, "10000 ids")
    served_up_to(1024, lambda length: name("i" * length), 400, "1024 characters")


def test_model_name(start):
    gateway = start(models={"*": {"targets": [{"upstream": "main"}]}})
    served_up_to(256, lambda length: gateway.post(ask(model="m" * length)), 400, "`model`")


def test_chain(gateway, upstream):
    gateway.post(ask())
    (header,) = (name for name in upstream.turns[0].headers if name.startswith("x-warmgate-"))

    def send(gateways):
        return gateway.post(ask(str(gateways)), headers={header: ", ".join(["other"] * (gateways - 1))})

    served_up_to(9, send, 508, "pointed at itself")


def test_controls(gateway):
    def send(size):
        return gateway.post(ask(cache=padded(size, lambda text: {"namespace": text})))

    served_up_to(KB, send, 400, "1024 bytes")
    served_up_to(30 * 86_400, lambda seconds: gateway.post(ask(cache={"ttl": seconds})), 400, "30 days")


def test_translated_request(start, upstream):
    gateway = translating(start, upstream)

    def stopping(count):
        return gateway.post(ask(max_tokens=9, stop_sequences=["x"] * count), MESSAGES)

    def with_commas(count):
        commas = "," * (count - compact(ask("", max_tokens=9)).count(b","))
        return gateway.post(ask(commas + "x" * MB, max_tokens=9), MESSAGES)

    assert "256" not in stopping(256).body.decode()
    assert "256" in stopping(257).message
    served_up_to(1_000_000, with_commas, 400, "1,000,000")


def test_key_terms(gateway):
    def of_size(size):
        return gateway.post(b"{}".ljust(size), "/admin/keys", ADMIN)

    def with_models(count):
        return gateway.post({"models": [f"m{number}*" for number in range(count)]}, "/admin/keys", ADMIN)

    served_up_to(128 * KB, of_size, 413, "128 KB")
    served_up_to(256, with_models, 400, "256")


def test_selections(gateway):
    def by_prefix(size):
        message = padded(size, lambda text: {"role": "user", "content": text})
        return gateway.post({"prefix": [message]}, "/admin/cache/list", ADMIN)

    served_up_to(128 * KB, by_prefix, 400, "128 KB")
    served_up_to(
        10_000, lambda count: gateway.post({"limit": count}, "/admin/cache/list", ADMIN), 400, "limit"
    )


def test_token(start, tmp_path):
    signer, keys = Signer("one"), tmp_path / "keys.json"
    keys.write_text(json.dumps({"keys": [signer.jwk]}))
    gateway = start(jwt=ISSUER | {"jwks_file": str(keys)})
    under, over = (signer.token(pad="x" * size) for size in (12_000, 12_200))
    assert len(under) <= 16 * KB < len(over)
    assert gateway.post(ask(), headers=bearer(under)).status == 200
    assert "16384 bytes" in gateway.post(ask(), headers=bearer(over)).message


def test_stored_history(start, upstream, monkeypatch):
    taken_up_to(10_000, lambda turns: response_store.check_history([1] * turns), ApiError, "10,000 turns")
    taken_up_to(32 * MB, lambda size: response_store.check_history([size]), ApiError, "32 MB")
    monkeypatch.setattr(response_store, "MAX_TURNS", 2)
    gateway, previous = translating(start, upstream), {}
    for _ in range(3):
        reply = gateway.post({"model": "m", "input": "Hi", **previous}, RESPONSES)
        previous = {"previous_response_id": reply.json["id"]}
    assert "over 2 turns" in gateway.post({"model": "m", "input": "Hi", **previous}, RESPONSES).message


def test_issuer(start, tmp_path, monkeypatch):
    signer, file = Signer("one"), tmp_path / "keys.json"

    def trusting(keys=1, size=0):
        file.write_text(json.dumps({"keys": [signer.jwk] * keys}).ljust(size))
        return start(jwt=ISSUER | {"jwks_file": str(file)})

    taken_up_to(100, lambda keys: trusting(keys).stop(), SetupError, "100 keys")
    taken_up_to(MB, lambda size: trusting(size=size).stop(), SetupError, "1 MB")
    monkeypatch.setattr(issuer, "MAX_SUBJECTS", 1)
    gateway = trusting()
    served_up_to(
        1, lambda nth: gateway.post(ask(), headers=bearer(signer.token(sub=f"s{nth}"))), 503, "subjects"
    )
