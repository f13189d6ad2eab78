"""`warmgate init`."""

import os
from argparse import Namespace
from collections.abc import Mapping

from warmgate.cli.options import DEFAULT_FILE
from warmgate.core.addresses import Address
from warmgate.core.config.conversion import BadValueError
from warmgate.core.errors import SetupError
from warmgate.dialects.providers import LOCAL, PROVIDERS
from warmgate.engines.local import DEFAULT_MODEL
from warmgate.routing.discovery import discover

_TEMPLATE = """\
# Every section is optional. Check this file with `warmgate check`.
listen: {listen}

upstreams:
{upstreams}
  # gpu: {{url: "http://127.0.0.1:8000/v1"}}    # vLLM, SGLang, llama.cpp or any server with OpenAI's API

# Without this section, callers send `upstream/model` or a well-known name. With it, only these names.
# models:
#   assistant:
#     targets: [{{upstream: gpu, model: qwen3-32b}}]

cache:
  when: auto        # unless the caller asks for variety; also always, deterministic or never
  ttl: 1h
  memory: 256MB     # or a share of the machine or container, such as 25%
  persist: true     # keep answers on disk, in the data folder, across restarts

# Without keys, only programs on this machine are served. Set them behind any reverse proxy.
# keys:
#   - {{key: "${{TEAM_A_KEY}}", tenant: team-a}}
"""


def run(arguments: Namespace) -> int:
    path = arguments.file or DEFAULT_FILE
    text = _TEMPLATE.format(listen=Address(), upstreams="\n".join(_upstream_lines(os.environ)))
    try:
        with path.open("w" if arguments.force else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise SetupError(f"{path} exists already; --force replaces it.") from None
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}") from None
    flag = "" if path == DEFAULT_FILE else f" --config {path}"
    print(f"Wrote {path}. Edit it, then run `warmgate serve{flag}`.")
    return 0


def _upstream_lines(environ: Mapping[str, str]) -> list[str]:
    """Keys are written as references to their variables, never as values."""
    try:
        found = discover(environ, Address())
    except BadValueError as error:
        raise SetupError(str(error)) from None
    lines = []
    for name, upstream in found.items():
        provider, fields = PROVIDERS[name], [f"provider: {name}"]
        if name == LOCAL:
            fields.append(f"model: {DEFAULT_MODEL}")
        elif upstream.url != provider.url:
            fields.append(f'url: "{upstream.url}"')
        fields += [
            f'api_key: "${{{variable}}}"' for variable in provider.key_variables if environ.get(variable)
        ][:1]
        lines.append(f"  {name}: {{{', '.join(fields)}}}")
    return lines
