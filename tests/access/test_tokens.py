import json

import anthropic
import jwt
import openai
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.support.calling import HIT, MISS, bearer, eventually, request_bytes
from tests.support.samples import ask
from warmgate.access.key_sources import discovered_url
from warmgate.app.access_settings import check_keys
from warmgate.core.config.conversion import BadValueError
from warmgate.core.config.loading import load_config
from warmgate.core.errors import SetupError

NOW = 1_800_000_000
ISSUER = {"issuer": "https://login.example", "audience": "warmgate"}


class Signer:
    def __init__(self, kid, algorithm="ES256", key=None):
        self.kid, self.algorithm = kid, algorithm
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.jwk = jwt.get_algorithm_by_name(algorithm).to_jwk(self.key.public_key(), as_dict=True) | {
            "kid": kid
        }

    def token(self, headers=None, **changes):
        claims = {"iss": ISSUER["issuer"], "aud": "warmgate", "sub": "ann", "exp": NOW + 3600} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, self.key, self.algorithm, {"kid": self.kid, **(headers or {})})


@pytest.fixture
def signer():
    return Signer("one")


@pytest.fixture
def issuer(new_upstream, signer):
    server = new_upstream()
    server.keys = [signer.jwk]
    server.script = lambda turn: turn.reply({"keys": server.keys})
    return server


@pytest.fixture
def trusting(start, issuer):
    return lambda own=None, **sections: start(jwt=ISSUER | {"jwks_url": issuer.url} | (own or {}), **sections)


def call(gateway, token, text="Hello"):
    return gateway.post(ask(text), headers=bearer(token))


def test_each_subject_has_a_cache_and_limits_of_its_own(trusting, signer, upstream):
    gateway = trusting({"per_subject": {"rpm": 2}}, keys=[{"key": "a.b.c"}])
    tokens = [signer.token(), signer.token(jti="fresh"), signer.token(sub="bob")]
    assert [call(gateway, token).cache for token in tokens] == [MISS, HIT, MISS]
    assert call(gateway, signer.token(jti="another")).status == 429
    assert call(gateway, "a.b.c").status == 200
    assert {turn.headers["authorization"] for turn in upstream.posts} == {"Bearer upstream-secret"}


def test_a_claim_can_name_the_tenant(trusting, signer):
    gateway = trusting({"tenant_claim": "team"}, tenants={"red": {"rpm": 2}})
    replies = [call(gateway, signer.token(sub=name, team="red")) for name in ("ann", "bob", "cy")]
    assert (replies[1].cache, replies[2].status) == (HIT, 429)
    for team in (None, ["red"], "", "key-0123456789abcdef"):
        assert call(gateway, signer.token(team=team)).status == 401


def test_bad_tokens_are_refused(trusting, signer, upstream):
    gateway, claims = trusting(), jwt.decode(signer.token(), options={"verify_signature": False})
    changes = [{"iss": "https://login"}, {"aud": "other"}, {"aud": None}, {"sub": None}, {"sub": ""}]
    changes += [{"exp": each} for each in (None, NOW, "never", float("nan"), float("inf"), 10**400)]
    tokens = [signer.token(**each) for each in (*changes, {"nbf": NOW + 600}, {"pad": "x" * 20_000})]
    tokens += [Signer("one").token(), Signer("two").token(), "a.b.c", "..", "plain"]
    tokens += [
        jwt.encode(claims, key, name, {"kid": "one"}) for key, name in ((None, "none"), ("x" * 32, "HS256"))
    ]
    assert [call(gateway, token).status for token in tokens] == [401] * len(tokens)
    assert (gateway.post(ask()).status, upstream.posts) == (401, [])


def test_a_token_cannot_say_where_its_key_is(trusting, new_upstream):
    stranger, elsewhere = Signer("two"), new_upstream()
    gateway = trusting()
    assert call(gateway, stranger.token({"jku": elsewhere.url, "jwk": stranger.jwk})).status == 401
    gateway.advance(60)
    assert elsewhere.calls == 0


def test_expiry_holds_on_a_kept_connection(trusting, signer):
    gateway, token = trusting(), signer.token(exp=NOW + 30)
    wire, request = gateway.wire(), request_bytes(ask(), extra=f"Authorization: Bearer {token}\r\n")
    assert [wire.send(request).reply()[0] for _ in range(3)] == [200] * 3
    gateway.advance(30)
    assert (wire.send(request).reply()[0], call(gateway, token).status) == (401, 401)


def test_the_issuer_can_change_its_keys(trusting, signer, issuer):
    gateway, successor = trusting(), Signer("two")
    wire, request = gateway.wire(), request_bytes(ask(), extra=f"Authorization: Bearer {signer.token()}\r\n")
    assert [wire.send(request).reply()[0] for _ in range(3)] == [200] * 3
    issuer.keys = [successor.jwk]
    assert {call(gateway, successor.token()).status for _ in range(20)} == {401}
    assert issuer.calls == 1
    gateway.advance(10)
    eventually(lambda: call(gateway, successor.token()).status == 200)
    assert (wire.send(request).reply()[0], issuer.calls) == (401, 2)


def test_an_issuer_that_is_down_delays_tokens_and_loses_no_keys(
    trusting, signer, issuer, new_upstream, caplog
):
    working, elsewhere = issuer.script, new_upstream()
    issuer.script = failing = lambda turn: turn.reply({}, 302, {"location": elsewhere.url})
    gateway = trusting()
    assert (call(gateway, signer.token()).status, elsewhere.calls) == (503, 0)
    issuer.script = working
    gateway.advance(10)
    eventually(lambda: call(gateway, signer.token()).status == 200)
    issuer.script = failing
    gateway.advance(300)
    eventually(lambda: caplog.text.count("it answered 302") == 2)
    assert call(gateway, signer.token(sub="bob")).status == 200


def test_keys_of_each_kind_come_from_a_file_as_windows_saves_it(start, signer, tmp_path):
    signers = [
        signer,
        Signer("rsa", "RS256", rsa.generate_private_key(65537, 2048)),
        Signer("ed", "EdDSA", ed25519.Ed25519PrivateKey.generate()),
    ]
    unusable = [
        {"kty": "oct", "k": "eA"},
        {"kty": "RSA"},
        {"kty": "RSA", "n": "!", "e": ""},
        {"kty": "new"},
        5,
    ]
    text = json.dumps({"keys": unusable + [each.jwk for each in signers]}, indent=2)
    (file := tmp_path / "jwks.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    gateway = start(jwt=ISSUER | {"jwks_file": file})
    assert [call(gateway, each.token()).status for each in signers] == [200] * 3
    assert "has no `jwt`" in gateway.reload(jwt=None).message


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("<html>", "Cannot read"), ("[]", "is not"), ('{"keys": [{"kty": "oct", "k": "eA"}]}', "no public key")],
)
def test_a_bad_file_of_keys_stops_the_start(start, tmp_path, text, complaint):
    (file := tmp_path / "jwks.json").write_text(text)
    with pytest.raises(SetupError, match=complaint):
        start(jwt=ISSUER | {"jwks_file": file})


def test_the_place_of_the_keys_is_checked():
    with pytest.raises(BadValueError, match="either `jwks_url` or `jwks_file`"):
        check_keys(load_config({"jwt": ISSUER | {"jwks_url": "https://a.example", "jwks_file": "a"}}, {}))
    for name in ("login", "http://login.example"):
        with pytest.raises(BadValueError, match="unless `issuer` is an https"):
            check_keys(load_config({"jwt": ISSUER | {"issuer": name}}, {}))
    with pytest.raises(BadValueError, match="must be https"):
        check_keys(load_config({"jwt": ISSUER | {"jwks_url": "http://login.example/keys"}}, {}))


@pytest.fixture
def discoverable(start, issuer):
    """Starts a gateway that knows only the issuer's name."""
    issuer.name = f"{issuer.url}/realms/staff/"
    issuer.about = {"issuer": issuer.name, "jwks_uri": f"{issuer.url}/certs"}

    def script(turn):
        is_asking_where = turn.target == "/v1/realms/staff/.well-known/openid-configuration"
        turn.reply(issuer.about if is_asking_where else {"keys": issuer.keys})

    issuer.script = script
    return lambda: start(jwt=ISSUER | {"issuer": issuer.name})


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_an_sdk_gets_through_a_change_of_discovered_keys(discoverable, issuer, signer, sdk):
    gateway, successor = discoverable(), Signer("two")
    assert call(gateway, signer.token(iss=issuer.name)).status == 200
    issuer.keys = [successor.jwk]
    gateway.advance(60)
    token = successor.token(iss=issuer.name)
    kind, url = (
        (openai.OpenAI, f"{gateway.url}/v1") if sdk == "openai" else (anthropic.Anthropic, gateway.url)
    )
    with kind(base_url=url, api_key=token, max_retries=5) as client:
        assert client.models.retrieve("m").id == "m"
    retired = call(gateway, signer.token(iss=issuer.name))
    assert (retired.status, retired.headers["x-should-retry"]) == (401, None)


def test_a_discovery_document_of_another_issuer_is_not_trusted(discoverable, issuer, signer, caplog):
    issuer.about["issuer"] = "https://other.example"
    assert call(discoverable(), signer.token(iss=issuer.name)).status == 503
    assert "its `issuer` is 'https://other.example'" in caplog.text
    assert not any(turn.target.endswith("/certs") for turn in issuer.turns)


@pytest.mark.parametrize("url", [None, 5, "http://keys.example", "file:///keys", "https://localhost/keys"])
def test_a_discovered_place_must_be_as_safe_as_a_configured_one(url):
    with pytest.raises(ValueError, match="jwks_uri"):
        discovered_url({"issuer": ISSUER["issuer"], "jwks_uri": url}, ISSUER["issuer"])


def test_a_key_signs_in_the_ways_that_its_entry_leaves_open(trusting, issuer, signer):
    key = rsa.generate_private_key(65537, 2048)
    issuer.keys += [Signer("one", "RS256", key).jwk, Signer("fixed", "RS256", key).jwk | {"alg": "RS256"}]
    gateway = trusting()
    ways = [("one", "RS256"), ("one", "PS384"), ("fixed", "RS256"), ("fixed", "PS384")]
    assert [call(gateway, Signer(*way, key).token()).status for way in ways] == [200, 200, 200, 401]
    assert call(gateway, signer.token()).status == 200
