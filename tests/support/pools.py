"""Entries under `models`, and scripts for the upstreams behind them."""

from tests.support.samples import answer, ask, event

OVERFLOW = {"message": "This model's maximum context length is 8 tokens.", "code": "context_length_exceeded"}
CRASH = {"message": "The engine died.", "type": "server_error"}


def pool(names, target=None, **model):
    """A model on the upstreams with these one-letter names. `target` is set on each."""
    return {"targets": [{"upstream": name, **(target or {})} for name in names], **model}


def failing(status, headers=None, error=CRASH):
    return lambda turn: turn.reply({"error": error}, status, headers)


def failing_inside(error=CRASH):
    """With a status of 200."""

    def script(turn):
        if turn.json.get("stream"):
            turn.stream(event({"error": error}))
        else:
            turn.reply({"error": error})

    return script


def taking(gateway, seconds):
    def script(turn):
        gateway.now += seconds
        answer(turn)

    return script


def served_by(gateway, count=1, **fields):
    """The upstreams that answer so many different calls, one after another."""
    replies = [gateway.post(ask(f"Question {number}", **fields)) for number in range(count)]
    assert {reply.status for reply in replies} == {200}
    return "".join(reply.upstream for reply in replies)
