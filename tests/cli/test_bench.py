import json
import random
import re
import signal
import subprocess
import threading
import time
from itertools import pairwise, repeat

import pytest

from tests.support import samples
from tests.support.command import COMMAND, run
from warmgate.cli.loading.arrivals import Arrivals, Step
from warmgate.cli.loading.endpoint import Outcome, route_url
from warmgate.cli.loading.figures import summarise
from warmgate.cli.loading.objectives import judge, parse_objectives
from warmgate.cli.loading.replies import Answer, BadReplyError
from warmgate.cli.loading.request_file import add_requests_in
from warmgate.cli.loading.results import Run, caveats
from warmgate.cli.loading.workload import Call, Workload
from warmgate.core.errors import SetupError

GOOD_JSON = '{"answer": "是", "sure": true}'
ONE_STEP = ("--rate", 120, "--steps", 100, "--duration", "50ms")


def answer(turn):
    if turn.method == "POST" and "response_format" in turn.json:
        turn.reply(samples.completion(GOOD_JSON))
    else:
        samples.answer(turn)


@pytest.fixture
def bench(home, upstream):
    upstream.script = answer
    return lambda *flags, url=upstream.url: run("bench", url, *flags)


def only_step(result):
    (step,) = json.loads(result.stdout)["steps"]
    return step


def test_five_steps_of_three_kinds_give_a_matrix_and_a_page(bench, upstream, home):
    result = bench("--rate", 150, "--duration", "100ms", "-o", "p99<50s, ttft_p95<50s")
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert re.findall(r"^(\d+)% +(\d+) +all +(\d+) +0 ", result.stdout, re.MULTILINE) == [
        ("20", "30", "3"), ("50", "75", "8"), ("80", "120", "12"), ("100", "150", "15"), ("120", "180", "18"),
    ]  # fmt: skip
    assert result.stdout.count("Met: ") == 3
    bodies = [turn.json for turn in upstream.posts]
    assert len(bodies) == len({body["messages"][0]["content"] for body in bodies}) == 56 + 3
    assert {body["model"] for body in bodies} == {"small"}
    page = (home / "bench.html").read_text()
    assert page.count("<svg") == 5
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", page)


def test_arrivals_do_not_wait_for_replies(bench, upstream):
    everyone = threading.Barrier(6, timeout=20)

    def script(turn):
        if upstream.calls > 1:
            everyone.wait()
        answer(turn)

    upstream.script = script
    step = only_step(bench(*ONE_STEP, "-m", "m", "--kinds", "text", "--json"))
    assert (step["kinds"]["all"]["requests"], step["failures"]) == (6, [])


async def test_a_stalled_generator_counts_its_delay_and_says_so():
    def calls():
        yield Call("text", b"", False, None)
        time.sleep(0.1)
        yield from repeat(Call("text", b"", False, None))

    dues = []

    async def send(call, due):
        dues.append(due)
        return Outcome(call.kind, due, time.perf_counter() - due, time.perf_counter() - due)

    step = Step(100, 1000, 0.02)
    result = summarise(step, await Arrivals(send, calls(), 60, 100).run(step))
    assert [due - dues[0] for due in dues] == pytest.approx([at / 1000 for at in range(20)], abs=1e-6)
    assert result.kinds["all"].latency.p50 >= 0.08
    facts = {"url": "", "models": [], "started": "", "seconds_per_step": 1, "objectives": []}
    whole = Run(**facts, unique_prompts=True, interrupted=False, steps=[result])
    assert "generator fell behind at 100%" in caveats(whole)[0]


def test_a_silent_endpoint_costs_the_timeout_and_open_requests_are_capped(bench, upstream):
    upstream.script = lambda turn: turn.was_hung_up_on()
    flags = ("-m", "m", "--kinds", "stream", "--timeout", "400ms", "--max-open", 2, "--json")
    result = bench(*ONE_STEP, *flags, "-o", "p50<300ms")
    step = only_step(result)
    assert {each["cause"] for each in step["failures"]} == {"timed out", "not sent"}
    assert step["kinds"]["all"]["latency"]["p50"] > 0.39
    assert result.returncode == 3


def cut(turn):
    turn.start()
    turn.send(samples.word("Hi"))
    turn.close()


@pytest.mark.parametrize(
    ("kind", "script", "cause"),
    [
        ("stream", cut, "cut short"),
        ("stream", lambda turn: turn.stream(samples.word("a"), samples.DONE), "cut short"),
        ("stream", lambda turn: turn.stream(samples.word("a"), samples.event({"error": "x"})), "error event"),
        ("stream", lambda turn: turn.reply(samples.completion()), "not a stream"),
        ("json", lambda turn: turn.reply(samples.completion('{"answer": 1}')), "broke its schema"),
        ("text", lambda turn: turn.reply(b"<html>"), "not a chat completion"),
        ("text", lambda turn: turn.reply(samples.completion("")), "empty answer"),
        ("text", lambda turn: turn.reply({"error": {"message": "<b>busy"}}, 429), "HTTP 429"),
    ],
)
def test_bad_replies_are_errors(bench, upstream, home, kind, script, cause):
    upstream.script = script
    result = bench(*ONE_STEP, "-m", "m", "--kinds", kind, "--json")
    assert [(each["cause"], each["requests"]) for each in only_step(result)["failures"]] == [(cause, 6)]
    assert (result.returncode, result.stderr) == (1, "warmgate: Every request failed.\n")
    assert "<b>busy" not in (home / "bench.html").read_text()


def test_a_stream_is_judged_alike_however_it_is_split():
    workload = Workload({})
    workload.add_prompt("Hi", ["json"], 9)
    schema, chance = workload.templates[0].schema, random.Random(1)
    whole = b"".join(samples.chat_stream(*GOOD_JSON))
    finished = whole.index(samples.STOP) + len(samples.STOP.rstrip())
    for _ in range(200):
        end = chance.choice([len(whole), chance.randrange(len(whole))])
        cuts = sorted([0, end, *(chance.randrange(end + 1) for _ in range(9))])
        reply = Answer(schema)
        for start, stop in pairwise(cuts):
            reply.take_chunk(whole[start:stop])
        if end == len(whole):
            reply.end_stream()
            assert reply.has_begun
        elif end < finished:
            with pytest.raises(BadReplyError, match="cut short"):
                reply.end_stream()


def test_the_role_is_no_token_but_a_thought_is():
    reply = Answer(None)
    reply.take_chunk(b": wait\n\n" + samples.ROLE)
    assert not reply.has_begun
    reply.take_chunk(samples.chunk({"reasoning_content": "Hm"}))
    assert reply.has_begun


def test_a_cache_answers_only_with_repeat(bench, gateway, home):
    (home / "one.txt").write_text("你好\n")
    flags = (*ONE_STEP, "--file", "one.txt", "--kinds", "text", "--json")
    assert only_step(bench(*flags, url=gateway.url))["kinds"]["all"]["cached"] == 0
    assert only_step(bench(*flags, "--repeat", url=gateway.url))["kinds"]["all"]["cached"] == 6


def test_only_a_named_key_is_sent_and_it_is_never_shown(bench, upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-secret")
    upstream.script = lambda turn: turn.reply({"error": f"Bad {turn.headers.get('authorization')}"}, 401)
    assert "Bad None\nGive a key" in bench(*ONE_STEP, "-m", "m").stderr
    assert "Bad Bearer ***" in bench(*ONE_STEP, "-m", "m", "--key-env", "OPENAI_API_KEY").stderr
    assert [turn.headers.get("authorization") for turn in upstream.turns] == [
        None,
        "Bearer sk-provider-secret",
    ]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--rate", 1000), "37,000 requests"),
        (("--rate", "nan"), "not a number"),
        (("--rate", 0), "above zero"),
        (("--rate", 0.001, "--duration", "1d"), "over a day"),
        (("--rate", 1, "-o", "p90<1s"), "is not like"),
        (("--rate", 1, "-o", "p99<2m"), "--timeout must be longer"),
        (("--rate", 1, "--key-env", "NO_SUCH_VARIABLE"), "not set"),
        (("--rate", 1, "--report", "no/such.html"), "Cannot write"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(bench, upstream, flags, complaint):
    result = bench(*flags)
    assert result.returncode in (1, 2)
    assert complaint in result.stderr
    assert upstream.calls == 0


def test_nothing_listening_is_said_at_once(bench, dead_url):
    assert "no load was sent. no connection" in bench("--rate", 1, "-m", "m", url=dead_url).stderr


def test_an_interrupted_run_reports_its_finished_steps(home, upstream):
    second_step = threading.Event()
    upstream.script = lambda turn: second_step.set() if upstream.calls > 2 else answer(turn)
    flags = ["-r", "1", "--steps", "10,100", "-d", "5s", "-m", "m", "--kinds", "text", "--json"]
    with subprocess.Popen([*COMMAND, "bench", upstream.url, *flags], stdout=subprocess.PIPE) as process:
        assert second_step.wait(20)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])
    assert (process.returncode, report["interrupted"], len(report["steps"])) == (130, True, 1)


def steps_with(**outcomes_by_percent):
    return [summarise(Step(int(name[2:]), 10, 10), each) for name, each in outcomes_by_percent.items()]


def verdicts(objective, steps):
    return [
        (each.objective, each.met)
        for each in (judge(o, steps) for o in parse_objectives([objective], ["text"], 60))
    ]


def test_objectives_hold_up_to_the_given_rate():
    quick = [Outcome("text", at / 10, 0, (at + 1) / 1000) for at in range(100)]
    slow = [each._replace(latency=9) for each in quick]
    steps = steps_with(at50=quick, at100=quick, at120=slow)
    assert verdicts("p95<=95ms, errors<=0", steps) == [("p95<=95ms", True), ("errors<=0", True)]
    assert verdicts("text.p99 < 99ms", steps)[0] == ("text.p99<99ms", False)
    assert verdicts("p50<1s", steps_with(at50=slow, at100=quick))[0] == ("p50<1s", False)
    assert verdicts("ttft_p50<1s", steps)[0] == ("ttft_p50<1s", False)


def test_a_load_that_was_never_offered_meets_nothing():
    steps = steps_with(at100=[Outcome("text", 0, 5, 5.1)])
    assert verdicts("errors<1%", steps) == [("errors<1%", False)]


def test_quick_refusals_neither_lower_latency_nor_pass():
    outcomes = [Outcome("text", 0, 0, 0.001, error="HTTP 503")] * 90 + [Outcome("text", 0, 0, 0.5)] * 10
    steps = steps_with(at100=outcomes)
    assert steps[0].kinds["all"].latency.p50 == 0.5
    assert verdicts("p99<1s", steps) == [("p99<1s", True), ("errors<1%", False)]


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_any_form_of_the_url_will_do(path):
    assert route_url(f"http://gpu.example{path}?v=1") == "http://gpu.example/v1/chat/completions?v=1"


def read(tmp_path, data, name="calls.jsonl", **fields):
    (file := tmp_path / name).write_bytes(data)
    add_requests_in(file, workload := Workload(fields), ["text"], 9)
    return workload


REQUESTS = [
    samples.ask("今天天气怎么样", stream=True),
    {"custom_id": "a", "url": samples.CHAT, "body": samples.ask(response_format={"type": "json_object"})},
    {"prompt": "请介绍一下北京"},
]
LINES = "".join(f"{json.dumps(each, ensure_ascii=False)}\n" for each in REQUESTS)


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode("utf-8-sig"),
        LINES.replace("\n", "\r\n\r\n").encode("gbk"),
        LINES.encode("utf-16"),
        json.dumps(REQUESTS, indent=2).encode(),
    ],
    ids=["bom", "gbk", "utf-16", "list"],
)
def test_files_read_alike_however_they_were_saved(tmp_path, data):
    templates = read(tmp_path, data).templates
    assert [(each.kind, each.body["messages"][0]["content"]) for each in templates] == [
        ("stream", "今天天气怎么样"), ("json", "Hello"), ("text", "请介绍一下北京"),
    ]  # fmt: skip


def test_the_tag_leaves_the_rest_of_a_request_alone(tmp_path):
    system, part = {"role": "system", "content": "Be brief."}, {"type": "text", "text": "Hi"}
    request = {"messages": [system, {"role": "user", "content": [part]}], "max_tokens": 5}
    calls = read(tmp_path, json.dumps(request).encode(), max_tokens=None, seed=1).calls(is_unique=True)
    first, second = (json.loads(next(calls).body) for _ in range(2))
    assert first != second
    assert (list(second), second["messages"][0], second["messages"][1]["content"][1:]) == (
        ["messages", "seed"], system, [part],
    )  # fmt: skip


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"messages": [', "line 2: .*truncated"),
        ('{"messages": "Hi"}', "line 2: expected a chat request"),
        ('{"url": "/v1/embeddings", "body": {}}', "line 2: only chat"),
        (
            json.dumps(samples.ask(response_format={"type": "json_schema", "json_schema": {"schema": 1}})),
            "line 2",
        ),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, complaint):
    with pytest.raises(SetupError, match=complaint):
        read(tmp_path, f'{{"prompt": "Hi"}}\n{line}\n'.encode())
