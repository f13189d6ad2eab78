"""A model name that chooses among others by rules."""

import json
import re
from itertools import cycle
from types import SimpleNamespace

import pytest

from warmgate.core.config.conversion import BadValueError
from warmgate.core.config.loading import load_config
from warmgate.core.envelope import Envelope
from warmgate.core.errors import SetupError
from warmgate.dialects.conversation import Conversation
from warmgate.routing.earlier_routes import IDLE_SECONDS, EarlierRoutes
from warmgate.routing.intent import Rules, check_rules
from warmgate.routing.languages import language_of

DEFAULT = {"model": "small"}
STICKY = [{"earlier": ["coder"], "model": "coder"}, {"keywords": ["python"], "model": "coder"}, DEFAULT]
TRACEBACK = 'Traceback (most recent call last):\n  File "app.py", line 3, in main\nKeyError: name\n' * 20


def build(rules, earlier=None, name="smart"):
    served = {each: {"targets": [{"upstream": "u"}]} for each in ("coder", "small", "gpt-*")}
    models = load_config({"models": {**served, name: {"rules": rules}}}, {}).models
    check_rules("rules", models[name].rules, models)
    built = Rules(name, models[name].rules, earlier or EarlierRoutes())
    return SimpleNamespace(explain=built.explain, choose=lambda *facts: rules[built.choose(*facts)]["model"])


def said(*contents, session=None, **fields):
    """The user's turns, with a reply between each two."""
    turns = [each for content in contents for each in (content, "Sure.")][:-1]
    messages = [{"role": role, "content": each} for role, each in zip(cycle(["user", "assistant"]), turns)]
    return Conversation(Envelope(json.dumps({"messages": messages, **fields}).encode()), session)


def holds(conversation, tenant="a", **conditions):
    return build([{**conditions, "model": "coder"}, DEFAULT]).choose(conversation, tenant, 0) == "coder"


@pytest.mark.parametrize(
    ("keyword", "text", "found"),
    [
        ("art", "Start the party", False),
        ("art", "Start with ART.", True),
        ("python", "用python写", True),
        ("python", "用ＰＹＴＨＯＮ写", True),
        ("ＳＱＬ", "sql으로", True),
        ("python", "pythonic", False),
        ("c++", "Is C++17 good?", True),
        ("c++", "abc++", False),
        ("c++", "c is good", False),
        (".net", "ASP.NET Core", True),
        ("代码", "这段代码有错", True),
        ("c语言", "学C语言吗", True),
        ("unit test", "a unit\n  test", True),
        ("caf", "cafe\u0301", False),
        ("кот", "который", False),
        ("कम", "कमी", False),
        ("straße", "STRASSE", True),
    ],
)
def test_keywords(keyword, text, found):
    assert holds(said(text), keywords=["unrelated", keyword]) == found


def test_patterns_search_the_last_text():
    assert holds(said("查一下订单 12345"), patterns=["^no", r"订单\s*\d{5}"])
    assert holds(said("好"), patterns=[r"^\p{Han}$"])
    assert not holds(said("SELECT 1", "thanks"), patterns=["SELECT"])
    assert not holds(said("a" * 5000 + "!"), patterns=["^(a+)+$"])


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("How do I sort a list?", "en"),
        ("¿Cómo estás?", "en"),
        ("What does 你好 mean?", "en"),
        ("Fix this:\n```\n# 读取配置文件并且返回结果\nload()\n```", "en"),
        ("今天天气怎么样", "zh"),
        ("用 React useEffect hook 写", "zh"),
        ("Kubernetes pod 一直 CrashLoopBackOff 怎么办", "zh"),
        (f"这个报错是什么意思\n{TRACEBACK}", "zh"),
        (f"{TRACEBACK}怎么修?", "zh"),
        ("東京都の人口", "ja"),
        ("Pythonでリストをソートする方法", "ja"),
        ("Python 리스트 정렬 방법", "ko"),
        ("Как установить Docker?", "ru"),
        ("كيف حالك", "ar"),
        ("आप कैसे हैं", "hi"),
        ("สวัสดีครับ", "th"),
        ("`ls -la`", "en"),
        ("1 + 1 😀", None),
        ("", None),
    ],
)
def test_languages(text, language):
    assert language_of(text) == language
    assert holds(said(text), languages=["zh", "ja"]) == (language in ("zh", "ja"))


def test_size_limits_include_their_bounds():
    conversation = said("word " * 400)
    size = conversation.tokens
    assert holds(conversation, min_tokens=size, max_tokens=size)
    assert not holds(conversation, min_tokens=size + 1)
    assert not holds(conversation, max_tokens=size - 1)


@pytest.mark.parametrize("wanted", [True, False])
def test_switches_ask_for_presence_or_absence(wanted):
    assert holds(said("Hi", tools=[{"name": "f"}]), tools=wanted) == wanted
    assert holds(said([{"type": "image_url"}]), images=wanted) == wanted
    assert holds(said("Hi"), tools=wanted, images=wanted) != wanted


def test_every_condition_of_a_rule_must_hold():
    rule = {"keywords": ["python"], "tenants": ["a", "b"]}
    assert holds(said("python"), "b", **rule)
    assert not holds(said("python"), "c", **rule)
    assert not holds(said("java"), "b", **rule)


def test_explain_gives_reasons_up_to_the_first_match():
    rules = build([STICKY[0], {"keywords": ["代码"], "languages": ["zh"], "model": "coder"}, DEFAULT])
    assert rules.explain(said("写代码"), "a", 0) == [
        ("coder", False, "no earlier route is known"),
        ("coder", True, "the text has the keyword `代码`; the language is `zh`"),
    ]
    assert rules.explain(said("写代码", "谢谢"), "a", 0)[-1] == ("small", True, "it is the default")


def test_a_conversation_stays_until_it_is_idle():
    rules, turns = build(STICKY), ["Hi", "Some python?", "Thanks", "More", "Again"]
    times = [0, 1, IDLE_SECONDS, 2 * IDLE_SECONDS - 1, 3 * IDLE_SECONDS]
    chosen = [rules.choose(said(*turns[: at + 1]), "a", now) for at, now in enumerate(times)]
    assert chosen == ["small", "coder", "coder", "coder", "small"]


def test_earlier_routes_outlive_a_reload_and_belong_to_one_tenant_and_name():
    earlier, second = EarlierRoutes(), said("python", "Thanks")
    build(STICKY, earlier).choose(said("python"), "a", 0)
    assert build(STICKY, earlier).choose(second, "b", 1) == "small"
    assert build(STICKY, earlier, "other").choose(second, "a", 1) == "small"
    assert build(STICKY, earlier).choose(second, "a", 1) == "coder"


def test_conversations_that_open_alike_do_not_move_each_other():
    rules = build(STICKY)
    assert rules.choose(said("Hi", "python"), "a", 0) == "coder"
    assert rules.choose(said("Hi"), "a", 1) == "small"
    assert rules.choose(said("Hi", "A poem"), "a", 2) == "small"
    assert rules.choose(said("Hi", "python", "Thanks"), "a", 3) == "coder"


@pytest.mark.parametrize(("session", "model"), [(None, "small"), (b"s", "coder")])
def test_a_first_turn_has_an_earlier_route_only_by_session(session, model):
    rules = build([STICKY[0], {"tools": True, "model": "coder"}, DEFAULT])
    rules.choose(said("Hi", session=session, tools=[{"name": "f"}]), "a", 0)
    assert rules.choose(said("Hi", session=session), "a", 1) == model


def test_a_full_table_forgets_the_oldest_of_the_busiest_tenant():
    earlier, keys = EarlierRoutes(capacity=4), [("smart", bytes([n])) for n in range(10)]
    earlier.remember("quiet", keys[0], "coder", 0)
    for key in keys:
        earlier.remember("busy", key, "small", 0)
        earlier.remember("busy", keys[0], "small", 0)
    assert earlier.recall("quiet", keys[0], 1) == "coder"
    assert [key for key in keys if earlier.recall("busy", key, 1)] == [keys[0], *keys[-2:]]


def first(**conditions):
    return [{"model": "coder", **conditions}, DEFAULT]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([{"model": "codr"}], "rules[0].model: unknown model `codr`; did you mean `coder`?"),
        ([{"model": "smart"}], "has no `targets` of its own"),
        ([{"model": "gpt-*"}], "is a pattern"),
        (STICKY[:2], "rules: has no default"),
        ([DEFAULT, *STICKY], "rules[1]: is never reached"),
        (STICKY[:1] * 100 + [DEFAULT], "has over 100 rules"),
        (first(min_tokens=9, max_tokens=8), "`min_tokens` is over `max_tokens`"),
        (first(keywords=[]), "rules[0].keywords: must list 1 to 1000 values"),
        (first(patterns=["a"] * 101), "must list 1 to 100 values"),
        (first(keywords=[" "]), "keywords[0]: must be 1 to 200 characters"),
        (first(patterns=["\ud800"]), "not printable"),
        (first(patterns=["ok", "(代码"]), "patterns[1]: `(代码` is not an RE2 pattern: missing )"),
        (first(patterns=[r"(a)\1"]), "is not an RE2 pattern"),
        (first(patterns=[r"\pL{1000}" * 9]), "pattern too large"),
        (first(languages=["fr"]), "is not one of: en, zh"),
        (first(earlier=["codr"]), "no rule here chooses `codr`; did you mean `coder`?"),
    ],
)
def test_bad_rules_are_refused_quietly(rules, message, capfd):
    with pytest.raises((BadValueError, SetupError), match=re.escape(message)):
        build(rules)
    assert capfd.readouterr().err == ""
