"""How often the small default model gives a valid answer, with and without Warmgate."""

import json
from collections import Counter
from contextlib import ExitStack, chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anthropic
import jsonschema
import yaml

from tests.support.command import ServeProcess
from tests.support.ollama import running_ollama

_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}
_TASKS: dict[str, dict[str, Any]] = {
    "Give the name and age of the person": {"name": _TEXT, "age": _WHOLE},
    "Say whether the writer is pleased": {"mood": {"type": "string", "enum": ["pleased", "unhappy"]}},
    "List the places that are named": {"places": {"type": "array", "items": _TEXT}},
    "Say who it is about, and whether they travelled": {"who": _TEXT, "travelled": {"type": "boolean"}},
}
_NOTES = (
    "Maria, 34, loved her week in Lisbon and Porto.",
    "Tom is 58 and hated the long train ride from Leeds to York.",
    "Aiko, aged 21, stayed at home in Osaka and was glad of it.",
    "王芳今年45岁，她很喜欢这次去成都的旅行。",
    "At 67, Omar found Cairo too loud and left for Luxor.",
)


def report() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        stack.enter_context(chdir(folder))
        ollama = stack.enter_context(running_ollama(folder))
        gateway = _gateway(folder, ollama)
        stack.callback(gateway.stop)
        for name, url, model, is_told in (
            ("Ollama's Messages API, directly", ollama, "smol", False),
            ("the same, with the schema also in the prompt", ollama, "smol", True),
            ("through Warmgate, held to that API", gateway.url, "messages-only", False),
            ("through Warmgate, with Ollama's defaults", gateway.url, "smol", False),
            ("through Warmgate, on the embedded model", gateway.url, "local", False),
        ):
            with anthropic.Anthropic(base_url=url, api_key="none", max_retries=0) as client:
                outcomes = Counter(
                    _outcome(client, model, *each, is_told) for each in product(_TASKS, _NOTES)
                )
            print(f"{name}: {dict(outcomes)}", flush=True)


def _gateway(folder: Path, ollama: str) -> ServeProcess:
    upstream = {"provider": "ollama", "url": f"{ollama}/v1"}
    own = {"provider": "local"}
    config = {
        "upstreams": {"ollama": upstream, "bare": upstream | {"apis": ["messages"]}, "own": own},
        "models": {
            "smol": {"targets": [{"upstream": "ollama", "model": "smol"}]},
            "messages-only": {"targets": [{"upstream": "bare", "model": "smol"}]},
            "local": {"targets": [{"upstream": "own"}]},
        },
    }
    (folder / "gateway.yaml").write_text(yaml.safe_dump(config))
    return ServeProcess(folder / "serve.log", "--config", "gateway.yaml", "--data-dir", folder / "state")


def _outcome(client: anthropic.Anthropic, model: str, task: str, note: str, is_told: bool) -> str:
    schema = {"type": "object", "properties": _TASKS[task], "required": list(_TASKS[task])}
    schema["additionalProperties"] = False
    hint = f"\nAnswer with JSON that fits this schema: {json.dumps(schema)}" if is_told else ""
    try:
        reply = client.messages.create(
            model=model,
            max_tokens=150,
            messages=[{"role": "user", "content": f"{task}: {note}{hint}"}],
            output_config={"format": {"type": "json_schema", "schema": schema}},
            extra_body={"temperature": 0},
        )
        jsonschema.validate(json.loads("".join(block.text for block in reply.content)), schema)
    except anthropic.UnprocessableEntityError:
        return "clear error"
    except (ValueError, jsonschema.ValidationError):
        return "cut off" if reply.stop_reason == "max_tokens" else "invalid success"
    return "valid"
